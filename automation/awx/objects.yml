---
# What configure.yml makes in AWX.

awx_credential_types:
  - name: CLUES BMC
    inputs:
      fields:
        - {id: username, label: User name, type: string}
        - {id: password, label: Password, type: string, secret: true}
      required: [username, password]
    injectors:
      env:
        BMC_USERNAME: !unsafe "{{ username }}"
        BMC_PASSWORD: !unsafe "{{ password }}"
  - name: CLUES store
    inputs:
      fields:
        - {id: password, label: PostgreSQL password, type: string, secret: true}
      required: [password]
    injectors:
      env:
        PGPASSWORD: !unsafe "{{ password }}"

awx_job_templates:
  - name: CLUES reconcile
    playbook: playbooks/reconcile.yml
  - name: CLUES status
    playbook: playbooks/status.yml
  - name: CLUES wake
    playbook: playbooks/wake.yml
    survey:
      - &nodes
        variable: order_nodes
        question_name: Nodes
        question_description: Such as n[01-04,07]
        type: text
        required: true
        min: 1
        max: 1024
      - &wait
        variable: order_wait
        question_name: Wait until they have got there
        type: multiplechoice
        choices: ["yes", "no"]
        default: "yes"
        required: true
      - variable: order_force
        question_name: Also switch on nodes that someone else closed
        question_description: They stay closed
        type: multiplechoice
        choices: ["yes", "no"]
        default: "no"
        required: true
  - name: CLUES sleep
    playbook: playbooks/sleep.yml
    survey: [*nodes, *wait]
  - name: CLUES release
    playbook: playbooks/release.yml
    survey:
      - variable: release_delay
        question_name: Time to save the jobs
        question_description: Such as 2m. By default, clues_release_delay
        type: text
        required: false
        min: 0
        max: 32
  - name: CLUES report
    playbook: playbooks/report.yml
    survey:
      - variable: report_since
        question_name: Since
        question_description: A date, or a time ago such as 30d
        type: text
        default: 7d
        required: false
        min: 0
        max: 32
  - name: CLUES restore
    playbook: playbooks/restore.yml
  - name: CLUES resume
    playbook: playbooks/resume.yml

awx_schedules:
  - name: CLUES every two minutes
    template: CLUES reconcile
    rrule: DTSTART:20260105T000000Z RRULE:FREQ=MINUTELY;INTERVAL=2
  - name: CLUES each Monday
    template: CLUES report
    rrule: DTSTART:20260105T060000Z RRULE:FREQ=WEEKLY;INTERVAL=1;BYDAY=MO
