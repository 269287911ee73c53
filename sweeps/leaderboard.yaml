# Every recipe on the novel, larger models, and nanoGPT's Shakespeare benchmark.
#
#   moby-rnn sweep sweeps/leaderboard.yaml --only 'novel-*'
#   moby-rnn sweep sweeps/leaderboard.yaml --only 'large-*'
#   moby-rnn sweep sweeps/leaderboard.yaml --only 'shakespeare-*' -S corpus=PATH
#
# PATH is tinyshakespeare.txt, from Karpathy's char-rnn.
runs:
  novel:
    grid:
      model: [stack_rbm_cd, shared_rbm_cd, mix, lstm, gru, rnn_rbm, rnn, stack_rbm, shared_rbm, ngram]
  novel-word: {position: word}
  novel-counts: {model: mix, neural: none}
  novel-min_char_rnn: {model: min_char_rnn, context_size: 100, temporal_depth: 25, epochs: 3}

  large-rbm: {model: shared_rbm, context_size: 448, epochs: 17}
  large-mix: {model: mix, context_size: auto, minutes: 10}

  shakespeare-counts:
    <<: &shakespeare
      corpus: data/tinyshakespeare.txt
      alphabet: verbatim
      val_fraction: 0.1
      test_fraction: 0
    model: mix
    neural: none
  shakespeare-lstm: {<<: *shakespeare, model: lstm, context_size: 192, epochs: 4.4}
  shakespeare-mix: {<<: *shakespeare, model: mix, context_size: auto, minutes: 10}
