# An edit to an included file changes the specs that include it, so two hooks take the whole folder.
- id: threeway-fmt
  name: threeway fmt
  entry: threeway fmt
  language: python
  files: \.3wd$
- id: threeway-check
  name: threeway check
  entry: threeway check --strict
  args: [.]
  language: python
  files: \.3wd$
  pass_filenames: false
- id: threeway-test
  name: threeway test
  entry: threeway test
  args: [.]
  language: python
  files: \.3wd$
  pass_filenames: false
