---
- name: Look for the source and the engine
  ansible.builtin.stat:
    path: "{{ item }}"
    follow: true
  loop: ["{{ controller_source if controller_source is abs else '/' }}", "{{ _controller_program }}"]
  register: _controller_found

- name: Refuse a source that cannot be installed
  ansible.builtin.assert:
    that: >-
      controller_source.startswith('git+')
      or (controller_source is abs and _controller_found.results[0].stat.exists)
      or (controller_source == '' and _controller_found.results[1].stat.exists)
    fail_msg: Set controller_source to the absolute path of a clone or a wheel on {{ inventory_hostname }}, or to a git+ URL.
    quiet: true

- name: Install the engine
  when: controller_source != ''
  vars:
    _controller_receipt: "{{ controller_venv }}/clues-source.sha256"
    _controller_stamp: >-
      {{ [controller_source, controller_extras, _controller_found.results[0].stat.checksum | default('')]
         | to_json | hash('sha256') }}
  block:
    - name: Read which source is installed
      ansible.builtin.slurp:
        src: "{{ _controller_receipt }}"
      failed_when: false
      register: _controller_installed

    - name: Run pip
      ansible.builtin.shell:
        cmd: |
          set -e
          umask 022
          [ -x {{ _controller_pip }} ] || {{ controller_python | quote }} -m venv {{ controller_venv | quote }}
          {{ _controller_pip }} install --quiet --force-reinstall --no-deps {{ controller_source | quote }}
          {{ _controller_pip }} install --quiet {{ ('clues-engine[' ~ controller_extras | join(',') ~ ']') | quote }}
          echo {{ _controller_stamp }} > {{ _controller_receipt | quote }}
      vars:
        _controller_pip: "{{ (controller_venv ~ '/bin/pip') | quote }}"
      when: controller_reinstall or _controller_stamp != _controller_installed.content | default('') | b64decode | trim
      changed_when: true
      notify: Restart the service

- name: Put the command on everyone's PATH
  ansible.builtin.file:
    path: /usr/local/bin/clues
    src: "{{ _controller_program }}"
    state: link
    follow: false
    force: "{{ ansible_check_mode }}"
