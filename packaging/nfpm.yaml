# make package sets the variables.
name: nodeagent
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: admin
priority: optional
maintainer: nodeagent maintainers <nodeagent@users.noreply.github.com>
homepage: https://github.com/nodeagent/nodeagent
license: Apache-2.0
description: |-
  Boot agent for Kubernetes nodes on EC2
  Turns an instance into a node from the user-data that people already have:
  it runs the scripts, puts the instance-store disks to use, configures
  containerd and kubelet, and waits until kubelet is healthy.
changelog: packaging/changelog.yaml
umask: 0o022

# kubelet and containerd are no dependencies: many images have them from outside any package.
depends: [mdadm, xfsprogs, iptables, systemd]

contents:
  - {src: "${DIST}/linux-${ARCH}/nodeagent", dst: /usr/bin/nodeagent, expand: true}
  - {src: internal/dialect/bootstrapsh/setup-local-disks, dst: /usr/bin/setup-local-disks, file_info: {mode: 0o755}}
  # Not a configuration file: user-data edits it with sed, and an upgrade must not stop to ask about that.
  - {src: internal/dialect/bootstrapsh/bootstrap.sh, dst: /etc/eks/bootstrap.sh, file_info: {mode: 0o755}}

  - {src: systemd/system/, dst: /usr/lib/systemd/system}
  - {src: systemd/sysctl.d/, dst: /usr/lib/sysctl.d}
  - {src: systemd/modules-load.d/, dst: /usr/lib/modules-load.d}
  - {src: systemd/network/, dst: /usr/lib/systemd/network}
  - {src: systemd/networkd.conf.d/, dst: /usr/lib/systemd/networkd.conf.d}

  - {src: "${DIST}/share/nodeagent.1.gz", dst: /usr/share/man/man1/nodeagent.1.gz, expand: true, type: doc, packager: rpm}
  - {src: "${DIST}/share/nodeagent.1.gz", dst: /usr/share/man/man1/nodeagent.1.gz, expand: true, packager: deb}
  - {src: "${DIST}/share/completion.bash", dst: /usr/share/bash-completion/completions/nodeagent, expand: true}
  - {src: "${DIST}/share/completion.fish", dst: /usr/share/fish/vendor_completions.d/nodeagent.fish, expand: true}
  - {src: "${DIST}/share/completion.zsh", dst: /usr/share/zsh/vendor-completions/_nodeagent, expand: true, packager: deb}
  - {src: "${DIST}/share/completion.zsh", dst: /usr/share/zsh/site-functions/_nodeagent, expand: true, packager: rpm}

  - {src: packaging/deb/copyright, dst: /usr/share/doc/nodeagent/copyright, packager: deb}
  - {src: packaging/deb/lintian-overrides, dst: /usr/share/lintian/overrides/nodeagent, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/nodeagent/LICENSE, type: license, packager: rpm}

overrides:
  deb:
    scripts: {postinstall: packaging/deb/postinst, postremove: packaging/postremove}
  rpm:
    scripts: {postinstall: packaging/rpm/post, preremove: packaging/rpm/preun, postremove: packaging/postremove}

rpm:
  group: System Environment/Base
  buildhost: nodeagent # the same bytes wherever it is built
