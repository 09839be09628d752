---
# The project has no public home yet, so there is no page to edit, tracker or forum to link to.
extra_links:
  - description: The original solo
    url: https://github.com/timkay/solo
  - description: The original cronlock
    url: https://github.com/kvz/cronlock
