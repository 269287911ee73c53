# What makes a recurrent RBM predict? Each arm takes 1,021 updates of 4,096 characters, at the rates
# that did best on validation text in study_tuning.yaml.
defaults: {model: shared_rbm, epochs: 4, batch_size: 64}
seeds: [0, 1, 2]
runs:
  # In the original's recipe, a row of the batch passes through 64 layers.
  the original: &original {model: stack_rbm_cd, epochs: 0.0625, wrap: carry, learning_rate: 0.2}
  one RBM: &one {<<: *original, model: shared_rbm_cd, learning_rate: 2.4}
  context held: &held {<<: *one, hold_context: true}
  categorical: {<<: *held, visibles: categorical}

  CD-1: {gradient: cd, through_time: false, <<: &fast {learning_rate: 0.014, muon_rate: 0.07}}
  CD-10: {gradient: cd, cd_steps: 10, through_time: false, <<: &medium {learning_rate: 0.0045, muon_rate: 0.022}}
  PCD: {gradient: pcd, through_time: false, <<: *medium}
  exact: {through_time: false, <<: *medium}

  CD-1 through time: {gradient: cd, <<: *fast}
  CD-10 through time: {gradient: cd, cd_steps: 10, <<: &faster {learning_rate: 0.042, muon_rate: 0.21}}
  PCD through time: {gradient: pcd, <<: *medium}
  exact through time: {<<: *faster}
