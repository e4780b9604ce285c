# Example Prometheus alerts. Every host reports the same queue sizes, hence the max by queue.
groups:
  - name: hostler
    rules:
      - alert: HostlerHostDown
        expr: up{job="hostler"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
      - alert: HostlerBackendDown
        expr: hostler_backend_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot use backend {{ $labels.backend }}"
      - alert: HostlerQueueLate
        expr: max by (queue) (hostler_queue_oldest_wait_seconds) > 300 unless max by (queue) (hostler_queue_paused) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A job in {{ $labels.queue }} has waited {{ $value | humanizeDuration }}"
      # Beanstalkd, SQS and raw Redis lists report no oldest wait. There a queue is late if
      # the jobs that it starts have waited long, or if it has ready jobs and finishes none.
      - alert: HostlerBrokerQueueLate
        expr: |
          (
            sum by (queue) (rate(hostler_job_wait_seconds_sum[5m])) / sum by (queue) (rate(hostler_job_wait_seconds_count[5m])) > 300
            or
            max by (queue) (min_over_time(hostler_queue_jobs{state="ready"}[5m])) > 0 unless sum by (queue) (rate(hostler_jobs_total[5m])) > 0
          )
          unless on (queue) hostler_queue_oldest_wait_seconds
          unless on (queue) hostler_queue_paused == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Jobs in {{ $labels.queue }} wait longer than 5 minutes"
      - alert: HostlerQueueUnworked
        expr: max by (queue) (hostler_queue_jobs{state="ready"}) > 0 and max by (queue) (hostler_queue_workers) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "No host takes the jobs of {{ $labels.queue }}"
      - alert: HostlerQueuePaused
        expr: max by (queue) (hostler_queue_paused) == 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.queue }} is still paused"
      - alert: HostlerJobsDying
        expr: sum by (queue) (increase(hostler_jobs_total{outcome="dead"}[15m])) > 0
        for: 0m
        labels: {severity: ticket}
        annotations:
          summary: "Jobs are dying; run hostler dead summary {{ $labels.queue }}"
      - alert: HostlerJobsFailing
        expr: sum by (queue) (rate(hostler_job_failures_total[10m])) / sum by (queue) (rate(hostler_jobs_total[10m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Over a tenth of the runs in {{ $labels.queue }} fail"
      - alert: HostlerWorkersKilled
        expr: sum by (executor, reason) (increase(hostler_worker_kills_total{reason!="aborted"}[15m])) > 5
        for: 0m
        labels: {severity: ticket}
        annotations:
          summary: "Workers of {{ $labels.executor }} keep ending by {{ $labels.reason }}"
      - alert: HostlerPluginCannotStart
        expr: increase(hostler_worker_start_failures_total[5m]) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.executor }} cannot start on {{ $labels.instance }}"
      - alert: HostlerTickMissed
        expr: sum by (schedule) (increase(hostler_schedule_ticks_total{outcome="missed"}[1h])) > 0
        for: 0m
        labels: {severity: ticket}
        annotations:
          summary: "Schedule {{ $labels.schedule }} missed a tick"
