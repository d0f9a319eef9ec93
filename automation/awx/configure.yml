---
# Needs the collection awx.awx, and CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN in the environment. See docs/awx.md.
- name: Describe CLUES to AWX
  hosts: localhost
  gather_facts: false
  vars:
    awx_organization: Default
    awx_inventory: Cluster
    awx_credentials: [Cluster SSH, Cluster BMCs, Cluster store]
  vars_files:
    - objects.yml
  tasks:
    - name: Make the credential types
      awx.awx.credential_type:
        name: "{{ item.name }}"
        kind: cloud
        inputs: "{{ item.inputs }}"
        injectors: "{{ item.injectors }}"
      loop: "{{ awx_credential_types }}"
      tags: [credential_types]

    - name: Name the execution environment
      awx.awx.execution_environment:
        name: CLUES
        image: "{{ awx_image }}"
        organization: "{{ awx_organization }}"

    - name: Make the project
      awx.awx.project:
        name: CLUES
        organization: "{{ awx_organization }}"
        scm_type: git
        scm_url: "{{ awx_repository }}"
        scm_branch: "{{ awx_revision }}"
        default_environment: CLUES

    - name: Make the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ awx_organization }}"
        project: CLUES
        playbook: "{{ item.playbook }}"
        inventory: "{{ awx_inventory }}"
        credentials: "{{ awx_credentials }}"
        execution_environment: CLUES
        forks: 32
        ask_job_type_on_launch: true
        ask_limit_on_launch: true
        survey_enabled: "{{ 'survey' in item }}"
        survey_spec: "{{ {'name': item.name, 'description': '', 'spec': item.survey} if 'survey' in item else omit }}"
      loop: "{{ awx_job_templates }}"

    - name: Make the schedules
      awx.awx.schedule:
        name: "{{ item.name }}"
        organization: "{{ awx_organization }}"
        unified_job_template: "{{ item.template }}"
        rrule: "{{ item.rrule }}"
      loop: "{{ awx_schedules }}"
