# Alert rules for Prometheus. They find the service by the label app_kubernetes_io_name, which the usual
# job for annotated pods copies from the pod. If yours names it otherwise, the last rule fires.
groups:
  - name: "orders"
    rules:
      - alert: KafkaPartitionStuck
        expr: lastcall_kafka_stalled_seconds{app_kubernetes_io_name="orders"} > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} has stood on one message of {{ $labels.topic }}/{{ $labels.partition }} for minutes. The log has its offset and the error."
      - alert: KafkaConsumerStuck
        expr: |
          lastcall_work_stalled_seconds{app_kubernetes_io_name="orders", stage="consumer"} > 120
            unless on (instance, step) lastcall_kafka_stalled_seconds{app_kubernetes_io_name="orders"} > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.step }} has been out of its group for minutes."
      - alert: KafkaDeadLetters
        expr: increase(lastcall_kafka_dead_letters_total{app_kubernetes_io_name="orders"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has set messages of {{ $labels.topic }} aside."
      - alert: OutboxAgeing
        expr: max by (app_kubernetes_io_name, namespace) (lastcall_outbox_oldest_age_seconds{app_kubernetes_io_name="orders"}) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A message has waited in the outbox for minutes."
      # A replica that stops uncleanly waits for a scrape, if its deadline allows. kube-state-metrics may show the others.
      - alert: UncleanStop
        expr: |
          max_over_time(lastcall_stop_unclean{app_kubernetes_io_name="orders"}[15m]) > 0
            or max_over_time(kube_pod_container_status_terminated_reason{container="orders", reason!="Completed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A replica has stopped uncleanly, and may have cut work off. The end of its log names the step."
      - alert: SettingsRefused
        expr: lastcall_settings_behind{app_kubernetes_io_name="orders", reason="refused"} > 0
        labels: {severity: critical}
        annotations:
          summary: "The settings in Nacos were refused, and the next start may fail on them. The log has the reason."
      - alert: NotScraped
        expr: absent(lastcall_state{app_kubernetes_io_name="orders"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus has no metrics of the service, so none of its alerts can fire."
