# Each key is described in docs/parameters.md.

# Text
corpus: data/moby.txt
encoding: utf-8
alphabet: folded # or verbatim
lines: false # true for a list with one item a line
val_fraction: 0.05
test_fraction: 0.05

# Model and training
model: stack_rbm # one of the blocks below
temporal_depth: 64
context_size: 128
num_seq: null # null is all
random_seed: 0
init_from: data/no_model # an empty file; name a model to continue from it

# Evaluation
eval_chars: null # null is all
pred_chars: null # null is all
seq_idx: 42

# Sampling
sampler: exact # or gibbs, for RBMs
n_gibbs: 3
seed_text: Call me Ishmael.
temperatures:
- 0.5
- 1.0
- 1.5
sample_length: 500

# Files
prj_name: moby_rnn
work_dir: results

# Recipes. Only the block that `model` names is used; `auto` suits the text and the width.
stack_rbm:
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  untied_epochs: auto
  untied_learning_rate: 3e-05
shared_rbm:
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
stack_rbm_cd:
  epochs: auto
  batch_size: auto
  learning_rate: auto
  cd_steps: 1
  wrap: reset
shared_rbm_cd:
  epochs: auto
  batch_size: auto
  learning_rate: auto
  cd_steps: 1
  wrap: reset
min_char_rnn:
  epochs: auto
  learning_rate: auto
rnn:
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  layers: 1
  dropout: auto
gru:
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  layers: 1
  dropout: auto
lstm:
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  layers: 1
  dropout: auto
rnn_rbm:
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  layers: 1
  dropout: auto
ngram:
  order: 7
mix:
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  layers: 1
  dropout: auto
  neural: lstm
  order: 10
