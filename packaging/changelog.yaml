# The packages' changelog, newest first. The first date is also every packaged file's time.
- semver: 0.1.0-1
  date: 2027-01-02T00:00:00Z
  packager: nodeagent maintainers <nodeagent@users.noreply.github.com>
  deb:
    urgency: medium
    distributions: [stable]
  changes:
    - note: First release.
