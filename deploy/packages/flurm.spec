# Wraps the files that deploy/package has laid out under %%{roots}.

# The programs are stripped and the man pages compressed already.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
# What the rpm of RHEL 8 reads, also in FIPS mode.
%global _binary_payload w6.xzdio
%global _binary_filedigest_algorithm 8
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1
%global source_date_epoch_from_changelog 0

Name: flurm
Version: %{flurm_version}
Release: %{flurm_revision}
Summary: Lends compute nodes between Slurm clusters
License: MIT OR Apache-2.0

%description
Lends compute nodes between Slurm clusters.

%package client
Summary: Books compute nodes from other Slurm clusters

%description client
flurm-reserve books nodes and changes their loans. flurm-status shows them.

%package agent
Summary: Moves a compute node between Slurm clusters
Requires: flurm-client = %{version}-%{release}
Requires: systemd >= 239
Requires: dbus

%description agent
It does nothing until the node is enrolled with flurm-agent install.

%install
mkdir -p '%{buildroot}'
cp -a '%{roots}'/flurm-client/usr '%{roots}'/flurm-agent/usr '%{buildroot}'

%post agent -f %{_sourcedir}/flurm-agent.postinst

%preun agent -f %{_sourcedir}/flurm-agent.prerm

%preun client -f %{_sourcedir}/flurm-client.prerm

%files client
/usr/bin/flurm-[rs]*
/usr/share/bash-completion/completions/flurm-[rs]*
/usr/share/fish/vendor_completions.d/flurm-[rs]*
/usr/share/zsh/site-functions/_flurm-[rs]*
/usr/share/flurm
%doc /usr/share/man/man1/flurm-[rs]*
%doc /usr/share/doc/flurm-client

%files agent
/usr/bin/flurm-agent
/usr/share/bash-completion/completions/flurm-agent
/usr/share/fish/vendor_completions.d/flurm-agent.fish
/usr/share/zsh/site-functions/_flurm-agent
%doc /usr/share/man/man1/flurm-agent*
%doc /usr/share/doc/flurm-agent
