# docs/operations.md says what to do about each. The chart narrows the job's matcher to its release.
groups:
  - name: reticle
    rules:
      - alert: ReticleNodeDown
        expr: up{job="reticle"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      # A pod that was never scheduled is no target, so the alert above cannot see it.
      - alert: ReticlePoolDown
        expr: absent(reticle_info{job="reticle"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node of the pool answers.

      # The codes left out are a client's doing, or the ordinary way that sessions move.
      - alert: ReticleStreamErrors
        expr: |
          sum without (code) (rate(reticle_streams_ended_total{job="reticle",
            code=~"UNAVAILABLE|INTERNAL|UNKNOWN|DATA_LOSS|DEADLINE_EXCEEDED"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps breaking off sessions."

      - alert: ReticleFrameErrors
        expr: |
          sum without (code) (rate(reticle_frames_total{job="reticle", code!="OK"}[5m]))
            / sum without (code) (rate(reticle_frames_total{job="reticle"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its frames."

      - alert: ReticleRefusing
        expr: |
          rate(reticle_streams_ended_total{job="reticle", code="RESOURCE_EXHAUSTED"}[5m])
            + rate(reticle_attachments_total{job="reticle", code="RESOURCE_EXHAUSTED"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is full, and turns sessions or sets away."

      - alert: ReticleSaturated
        expr: |
          rate(reticle_lane_busy_seconds_total{job="reticle"}[5m]) / reticle_lanes{job="reticle"}
            > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is busy {{ $value | humanizePercentage }} of the time."

      # A healthy cache fills the budget, so it does not count.
      - alert: ReticleDeviceMemory
        expr: |
          (reticle_memory_used_bytes{job="reticle", memory="device"}
            - ignoring (memory) reticle_cached_bytes{job="reticle"})
            / ignoring (memory) reticle_memory_budget_bytes{job="reticle", memory="device"} > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} needs {{ $value | humanizePercentage }} of its device budget."

      - alert: ReticleHostMemory
        expr: |
          reticle_memory_used_bytes{job="reticle", memory="host"}
            / reticle_memory_budget_bytes{job="reticle", memory="host"} > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} needs {{ $value | humanizePercentage }} of its host budget."

      # Health says SERVING to the last, so nothing else shows these two.
      - alert: ReticleCertificateExpiring
        expr: |
          (reticle_certificate_expiry_timestamp_seconds{job="reticle"} - time()) / 86400 < 7
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has less than 7 days left."

      - alert: ReticleCertificateExpired
        expr: reticle_certificate_expiry_timestamp_seconds{job="reticle"} - time() < 0
        labels: {severity: critical}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has expired."

      # A renewal that writes one file after the other is refused for a moment.
      - alert: ReticleCredentialsRefused
        expr: reticle_credential_file_refused{job="reticle"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its new {{ $labels.file }}, and keeps the old."

      - alert: ReticleLogDropped
        expr: rate(reticle_log_lines_dropped_total{job="reticle"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps dropping lines of its log."
