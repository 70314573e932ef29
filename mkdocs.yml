site_name: triadyn
use_directory_urls: false
strict: true
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
nav:
  - README.md
  - Start: [docs/tutorial.md, docs/gallery.md, docs/papers.md]
  - Bring a model: [docs/finite-games.md, docs/matrix-games.md, docs/own-models.md, docs/methods.md, docs/noise.md]
  - Ask a question: [docs/equilibria.md, docs/closed-forms.md, docs/nonlinear.md, docs/simulation.md, docs/large-jobs.md]
  - Train networks: [docs/gans.md, docs/pnm.md]
  - Trust an answer:
      - docs/verdicts.md
      - docs/error-bounds.md
      - The three-player paper: reports/paper/README.md
      - Its GANs: reports/paper/gans.md
      - The second paper: reports/paper/pnm.md
      - reports/published/README.md
  - Look up: [docs/reference.md, docs/api.md, docs/performance.md, docs/architecture.md, CHANGELOG.md]
