---
_controller_program: "{{ controller_venv }}/bin/clues"
_controller_header: Written by the role clues.energy.controller, which overwrites changes.
# Not become_user: Ansible can hand a module to an unprivileged account only with ACLs or pipelining.
_controller_as_user: [runuser, --user, "{{ controller_user }}", --, "{{ _controller_program }}"]
_controller_uses_sudo: "{{ controller_slurm_sudo and controller_user != 'root' and _controller_slurm.rc == 0 }}"
# What clues_engine/lrms/slurm runs. scontrol obeys only its first word that is no option, so no * may come before that.
_controller_slurm_arguments:
  scontrol:
    - show config
    - --all --future --details --oneliner show nodes
    - --all --oneliner show partitions
    - --all --oneliner show reservations
    - --oneliner show licenses
    - --all --local --oneliner show jobs
    - --all --local --oneliner show jobs [0-9]*
    - --oneliner show job [0-9]*
    - update nodename=* state=*
    - update [Jj]ob[Ii]d=[0-9]*
    - requeue incomplete [0-9]*
  squeue:
    - --all --local *
  sinfo:
    - --all --local --json
