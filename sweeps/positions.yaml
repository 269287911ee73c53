# Do own weights at each position beat shared ones? On the novel, each arm reads 8 epochs, in the way
# that did best on validation text in study_tuning.yaml. The records need their text first:
#
#   python -m benchmarks.records > data/records.txt
seeds: [0, 1, 2]
runs:
  prose-shared: {model: shared_rbm, epochs: 8, muon_rate: 0.07}
  prose-offset: {epochs: 7.7, untied_epochs: 0.3, untied_learning_rate: 0.00003}
  prose-word: {position: word, epochs: 2, untied_epochs: 6}
  records: # 32 characters each, so an offset always has the same column
    corpus: data/records.txt
    alphabet: verbatim
    temporal_depth: 64
    epochs: 4
    stack_rbm: {untied_epochs: 4, untied_learning_rate: 0.003}
    seeds: [0]
    grid:
      model: [stack_rbm, shared_rbm]
      context_size: [4, 128]
