# Each key is described in docs/parameters.md.

# The original's constants
temporal_depth: 64 # the window, and the number of RBMs in a stack
context_size: 128 # hidden units; auto lets `minutes` choose
num_seq: null # windows to train on; null is all
n_gibbs: 3
seed_text: Call me Ishmael.
eval_chars: null # null is all
pred_chars: null # null is all
seq_idx: 42
prj_name: moby_rnn
work_dir: results

# Model
model: stack_rbm # one of the blocks below
minutes: null # of work; it chooses the epochs, and each size that is auto
random_seed: 0
init_from: data/no_model # stands for none; name a model to continue from it

# Text
corpus: data/moby.txt # a file or a folder
alphabet: folded # the original's 40 symbols; verbatim keeps every character
lines: false # true for a list with one item a line
column: null # of a CSV, TSV or JSON Lines file
include: null # a folder's files, such as "*.txt"; null is all
encoding: utf-8
encoding_errors: strict # or replace

# Held-out text
val_fraction: 0.05
test_fraction: 0.05
val_corpus: data/no_model # stands for none; a file here replaces its fraction
test_corpus: data/no_model

# Samples
sampler: exact # or gibbs, for RBMs
temperatures:
- 0.5
- 1.0
- 1.5
sample_length: 500

# Recipes. Only the block that `model` names is used; `auto` suits the text and the width.
stack_rbm: # one RBM a position
  position: offset # or word
  gradient: exact # or cd, pcd
  cd_steps: 1
  through_time: true
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  untied_epochs: auto
  untied_learning_rate: auto

shared_rbm: # one RBM
  gradient: exact # or cd, pcd
  cd_steps: 1
  through_time: true
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8

stack_rbm_cd: # the original's recipe
  epochs: auto
  batch_size: auto
  learning_rate: auto
  cd_steps: 1
  wrap: reset
  momentum: 0.0
  weight_decay: 0.0
  hold_context: false
  visibles: bernoulli

shared_rbm_cd: # the same, with one RBM
  epochs: auto
  batch_size: auto
  learning_rate: auto
  cd_steps: 1
  wrap: reset
  momentum: 0.0
  weight_decay: 0.0
  hold_context: false
  visibles: bernoulli

min_char_rnn: # Karpathy's recipe
  epochs: auto
  learning_rate: auto

rnn: # tanh cells
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  layers: auto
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
  layers: auto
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
  layers: auto
  dropout: auto

rnn_rbm: # a tanh cell that sets an RBM's biases
  gradient: exact # or cd, pcd
  cd_steps: 1
  through_time: true
  epochs: auto
  batch_size: auto
  optimizer: muon
  learning_rate: auto
  muon_rate: auto
  weight_decay: auto
  weight_dropout: auto
  patience: 8
  layers: auto
  dropout: auto

ngram: # Kneser-Ney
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
  layers: auto
  dropout: auto
  neural: lstm # or rnn, gru, rnn_rbm, none
  order: 6
