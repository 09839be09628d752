---
sections:
  - title: Guide
    toctree:
      - guide
