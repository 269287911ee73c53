# Each stage lists the parameters and the source that it uses; a test holds it to that.
# Outputs under work_dir hold or can reveal the corpus, so they are never pushed.
stages:
  preprocess:
    cmd: python stages/preprocess.py
    deps:
      - ${corpus}
      - ${val_corpus}
      - ${test_corpus}
      - ${init_from} # its symbols are kept
      - .gitignore # it decides whether those are private
      - stages/preprocess.py
      - stages/_stage.py
      - src/moby_rnn/settings.py
      - src/moby_rnn/support
      - src/moby_rnn/text
    params: [corpus, val_corpus, test_corpus, init_from, include, column, encoding, encoding_errors, alphabet, lines, work_dir]
    outs:
      - ${work_dir}/clean.txt:
          push: false
      - ${work_dir}/alphabet.json:
          push: false
  encode:
    cmd: python stages/encode.py
    deps:
      - ${work_dir}/clean.txt
      - ${work_dir}/alphabet.json
      - stages/encode.py
      - stages/_stage.py
      - src/moby_rnn/settings.py
      - src/moby_rnn/support
      - src/moby_rnn/text
    params: [val_fraction, test_fraction, work_dir]
    outs:
      - ${work_dir}/corpus.ids:
          push: false
  train:
    cmd: python stages/train.py
    deps:
      - ${work_dir}/corpus.ids
      - ${init_from}
      - stages/train.py
      - stages/_stage.py
      - src/moby_rnn/settings.py
      - src/moby_rnn/support
      - src/moby_rnn/text
      - src/moby_rnn/kernels
      - src/moby_rnn/models
      - src/moby_rnn/scoring
      - src/moby_rnn/training
      - src/moby_rnn/recipes
      - src/moby_rnn/storage.py
      - src/moby_rnn/plugin.py
      - plugins
    params: [model, "${model}", temporal_depth, context_size, minutes, num_seq, random_seed, init_from, val_fraction, test_fraction, prj_name, work_dir]
    outs:
      - ${work_dir}/${prj_name}.npz:
          push: false
  evaluate:
    cmd: python stages/evaluate.py
    deps:
      - ${work_dir}/corpus.ids
      - ${work_dir}/${prj_name}.npz
      - stages/evaluate.py
      - stages/_stage.py
      - src/moby_rnn/settings.py
      - src/moby_rnn/support
      - src/moby_rnn/text
      - src/moby_rnn/kernels
      - src/moby_rnn/models
      - src/moby_rnn/scoring
      - src/moby_rnn/training
      - src/moby_rnn/recipes
      - src/moby_rnn/storage.py
      - src/moby_rnn/plugin.py
      - plugins
      - src/moby_rnn/generation
      - src/moby_rnn/analysis
    params: [eval_chars, pred_chars, n_gibbs, random_seed, prj_name, work_dir]
    outs:
      - ${work_dir}/confusion.json:
          push: false
    metrics:
      - metrics/eval.json:
          cache: false
    plots:
      - plots/blocks.csv:
          cache: false
          y: bits
  sample:
    cmd: python stages/sample.py
    deps:
      - ${work_dir}/corpus.ids
      - ${work_dir}/${prj_name}.npz
      - stages/sample.py
      - stages/_stage.py
      - src/moby_rnn/settings.py
      - src/moby_rnn/support
      - src/moby_rnn/text
      - src/moby_rnn/kernels
      - src/moby_rnn/models
      - src/moby_rnn/scoring
      - src/moby_rnn/training
      - src/moby_rnn/recipes
      - src/moby_rnn/storage.py
      - src/moby_rnn/plugin.py
      - plugins
      - src/moby_rnn/generation
      - src/moby_rnn/analysis
    params: [seed_text, temperatures, sample_length, sampler, n_gibbs, random_seed, prj_name, work_dir]
    outs:
      - ${work_dir}/samples.txt:
          push: false
      - ${work_dir}/sampled_symbols.json:
          push: false
    metrics:
      - metrics/samples.json:
          cache: false
  plot:
    cmd: python stages/plot.py
    deps:
      - ${work_dir}/corpus.ids
      - ${work_dir}/${prj_name}.npz
      - metrics/eval.json
      - ${work_dir}/confusion.json
      - ${work_dir}/sampled_symbols.json
      - stages/plot.py
      - stages/_stage.py
      - src/moby_rnn/settings.py
      - src/moby_rnn/support
      - src/moby_rnn/text
      - src/moby_rnn/kernels
      - src/moby_rnn/models
      - src/moby_rnn/scoring
      - src/moby_rnn/training
      - src/moby_rnn/recipes
      - src/moby_rnn/storage.py
      - src/moby_rnn/plugin.py
      - plugins
      - src/moby_rnn/analysis
      - src/moby_rnn/plots
    params: [seq_idx, prj_name, work_dir]
    outs:
      - ${work_dir}/hidden_state.png:
          push: false
      - ${work_dir}/hidden_units.png:
          push: false
    plots:
      - plots/curves.csv:
          cache: false
          x: chars
          y: val_bits_per_char
      - plots/learning_curves.png:
          cache: false
      - plots/accuracy_curves.png:
          cache: false
      - plots/frequencies.png:
          cache: false
      - plots/confusion.png:
          cache: false
plots:
  - next_step_accuracy:
      x: chars
      y:
        plots/curves.csv: next_step_accuracy
