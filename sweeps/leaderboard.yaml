# Every recipe on the novel, the strongest settings, and nanoGPT's Shakespeare benchmark.
#
#   moby-rnn sweep sweeps/leaderboard.yaml -j 1 --only 'novel-*'
#   moby-rnn sweep sweeps/leaderboard.yaml -j 1 --only 'shakespeare-*' -S corpus=PATH
#
# PATH is tinyshakespeare.txt, from Karpathy's char-rnn.
runs:
  novel:
    grid:
      model: [stack_rbm, shared_rbm, stack_rbm_cd, shared_rbm_cd, rnn, gru, lstm, rnn_rbm, ngram, mix]
  novel-min_char_rnn: {model: min_char_rnn, context_size: 100, temporal_depth: 25, epochs: 3}
  novel-wide_rbm: {model: shared_rbm, context_size: 448, epochs: 17}
  novel-best: {model: mix, context_size: 384, epochs: 13}

  shakespeare-4s:
    <<: &shakespeare
      corpus: data/tinyshakespeare.txt
      alphabet: verbatim
      val_fraction: 0.1
      test_fraction: 0
    model: lstm
    context_size: 64
    epochs: 0.7
    batch_size: 16
  shakespeare-45s:
    <<: *shakespeare
    model: lstm
    context_size: 192
    epochs: 4.4
    batch_size: 32
    muon_rate: 0.025
    weight_decay: 0.035
    learning_rate: 0.01
  shakespeare-best: {<<: *shakespeare, model: mix, context_size: 384, epochs: 7}
