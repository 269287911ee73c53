# The search behind cd_against_exact.yaml and positions.yaml. Only validation figures are read.
runs:
  original:
    <<: &original {epochs: 0.0625, batch_size: 64, wrap: carry}
    grid:
      model: [stack_rbm_cd, shared_rbm_cd]
      learning_rate: [0.05, 0.2, 0.8, 2.4]
  held:
    <<: *original
    model: shared_rbm_cd
    hold_context: true
    grid:
      visibles: [bernoulli, categorical]
      learning_rate: [0.05, 0.2, 0.8, 2.4]

  slow: &one_step
    model: shared_rbm
    epochs: 4
    batch_size: 64
    <<: &slow {learning_rate: 0.0014, muon_rate: 0.007}
    grid:
      gradient: [cd, pcd, exact]
      through_time: [false, true]
  medium:
    <<: [&medium {learning_rate: 0.0045, muon_rate: 0.022}, *one_step]
  fast:
    <<: [&fast {learning_rate: 0.014, muon_rate: 0.07}, *one_step]
  slow-cd10: &ten_steps
    <<: *one_step
    gradient: cd
    cd_steps: 10
    grid:
      through_time: [false, true]
  medium-cd10:
    <<: [*medium, *ten_steps]
  fast-cd10:
    <<: [*fast, *ten_steps]
  # Further, for the arms that were best at the fastest rates.
  faster-cd: &faster
    <<: *one_step
    learning_rate: 0.042
    muon_rate: 0.21
    gradient: cd
    grid:
      through_time: [false, true]
  faster-cd10-True: {<<: *faster, cd_steps: 10, grid: null}
  faster-exact-True: {<<: *faster, gradient: exact, grid: null}

  shared:
    model: shared_rbm
    epochs: 8
    grid:
      muon_rate: [0.035, 0.07, 0.14]
  offset-late: {epochs: 7.7, untied_epochs: 0.3, untied_learning_rate: 0.00003}
  offset-halfway: {epochs: 4, untied_epochs: 4, untied_learning_rate: 0.0003}
  offset-early: {epochs: 2, untied_epochs: 6, untied_learning_rate: 0.002}
  word-late: {position: word, epochs: 6, untied_epochs: 2}
  word-halfway: {position: word, epochs: 4, untied_epochs: 4}
  word-early: {position: word, epochs: 2, untied_epochs: 6}
