# Does good reconstruction say anything about prediction? The same two models are trained both
# ways, on Moby RNN's 2,000 sequences and on the whole text.
grid:
  model: [stack_rbm_cd, shared_rbm_cd, stack_rbm, shared_rbm]
runs:
  2000_sequences: {num_seq: 2000}
  whole_text: {}
