# The Debian package. scripts/release sets VERSION, ARCH and STAGE.
name: hostler
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: admin
priority: optional
maintainer: The Hostler maintainers
license: MIT
description: |
  worker host for background jobs
  Hostler takes jobs from SQLite, Redis, PostgreSQL, MySQL, Beanstalkd, SQS or
  a folder, and runs each in a separate plugin process.
depends:
  - passwd
  - init-system-helpers
recommends:
  - ca-certificates
umask: 0o022
contents:
  - { src: "${STAGE}/hostler", dst: /usr/bin/hostler, expand: true }
  - { src: packaging/hostler.service, dst: /usr/lib/systemd/system/hostler.service }
  - { src: packaging/hostler.hcl, dst: /etc/hostler/hostler.hcl, type: config }
  - { src: "${STAGE}/completions/hostler.bash", dst: /usr/share/bash-completion/completions/hostler, expand: true }
  - { src: "${STAGE}/completions/hostler.zsh", dst: /usr/share/zsh/vendor-completions/_hostler, expand: true }
  - { src: "${STAGE}/completions/hostler.fish", dst: /usr/share/fish/vendor_completions.d/hostler.fish, expand: true }
  - { src: LICENSE, dst: /usr/share/doc/hostler/copyright }
  - { src: README.md, dst: /usr/share/doc/hostler/README.md }
  - { src: docs, dst: /usr/share/doc/hostler/docs, type: tree }
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
  postremove: packaging/postrm
