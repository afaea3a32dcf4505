# Prometheus alert rules for `hostforensics collect --textfile`.
groups:
  - name: hostforensics
    rules:
      - alert: OomKill
        expr: increase(hostforensics_oom_kills_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "An OOM kill on {{ $labels.instance }}, caused by: {{ $labels.cause }}"

      - alert: OomKillNotAnalysed
        expr: >
          increase(hostforensics_kernel_oom_kills_total[10m]) > 0
          unless on (instance) increase(hostforensics_oom_kills_total[10m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "An OOM kill on {{ $labels.instance }}, whose cause is not known yet"

      - alert: MemoryUnaccounted
        expr: >
          hostforensics_memory_bytes{bucket="unaccounted"}
          > ignoring (bucket) 0.15 * hostforensics_memory_size_bytes
          and on (instance) hostforensics_memory_available_bytes < 0.3 * hostforensics_memory_size_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize1024 }}B on {{ $labels.instance }} is in no counter"

      - alert: MemoryThrashing
        expr: rate(hostforensics_memory_stalled_seconds_total[5m]) > 0.2
        labels: {severity: warning}
        annotations:
          summary: "Work on {{ $labels.instance }} is stalled waiting for memory"

      - alert: GpuFault
        expr: increase(hostforensics_gpu_faults_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A GPU fault on {{ $labels.instance }}"

      - alert: VgpuNearQuota
        expr: hostforensics_vgpu_used_bytes > 0.95 * hostforensics_vgpu_limit_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Container {{ $labels.container }} on {{ $labels.instance }} is near its vGPU quota"

      - alert: ProcessLeaking
        expr: hostforensics_process_until_full_seconds < 4 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} on {{ $labels.instance }} grows steadily, and reaches its {{ $labels.limit }} limit within 4 hours"

      - alert: RecorderSilent
        expr: time() - hostforensics_recorder_last_poll_timestamp_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "The recorder on {{ $labels.instance }} has stopped polling"

      - alert: RecorderCannotWrite
        expr: increase(hostforensics_recorder_write_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The recorder on {{ $labels.instance }} cannot write to its disk"
