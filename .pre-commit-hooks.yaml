- id: metapipe-validate
  name: metapipe validate
  description: Reports every problem in an asset repository.
  entry: metapipe validate
  language: python
  pass_filenames: false
  always_run: true
