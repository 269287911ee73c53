# Do own weights at each position beat shared ones? First make the records:
#
#   python -m benchmarks.records > data/records.txt
seeds: [0, 1, 2]
grid:
  model: [stack_rbm, shared_rbm]
runs:
  prose: {}
  records: # 32 characters each, so a position always has the same column
    corpus: data/records.txt
    alphabet: verbatim
    temporal_depth: 64
    epochs: 4
    stack_rbm: {untied_epochs: 4, untied_learning_rate: 0.003}
    grid:
      context_size: [4, 128]
