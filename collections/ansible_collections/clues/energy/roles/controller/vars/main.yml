---
_controller_program: "{{ controller_venv }}/bin/clues"
_controller_header: Written by the role clues.energy.controller, which overwrites changes.
# Not become_user: Ansible can hand a module to an unprivileged account only with ACLs or pipelining.
_controller_as_user: [runuser, --user, "{{ controller_user }}", --, "{{ _controller_program }}"]
_controller_uses_sudo: "{{ controller_slurm_sudo and controller_user != 'root' and _controller_slurm.rc == 0 }}"
