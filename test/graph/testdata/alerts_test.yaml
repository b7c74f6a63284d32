rule_files: [monitoring/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: a service in trouble
    interval: 30s
    input_series:
      - {series: 'lastcall_state{app_kubernetes_io_name="orders"}', values: 1+0x30}
      - {series: 'lastcall_kafka_stalled_seconds{app_kubernetes_io_name="orders",step="c",group="g",topic="t",partition="1"}', values: 0+30x30}
      - {series: 'lastcall_work_stalled_seconds{app_kubernetes_io_name="orders",step="c",stage="consumer"}', values: 0+30x30}
      - {series: 'lastcall_outbox_oldest_age_seconds{app_kubernetes_io_name="orders"}', values: 0+30x30}
      - {series: 'lastcall_stop_unclean{app_kubernetes_io_name="orders"}', values: 0 0 1 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="KafkaPartitionStuck"}', value: 1}
          - {labels: '{alertname="OutboxAgeing"}', value: 1}
          - {labels: '{alertname="UncleanStop"}', value: 1}
  - name: a sound service, beside another in trouble
    interval: 30s
    input_series:
      - {series: 'lastcall_state{app_kubernetes_io_name="orders"}', values: 1+0x30}
      - {series: 'lastcall_kafka_stalled_seconds{app_kubernetes_io_name="orders"}', values: 3+0x30}
      - {series: 'lastcall_outbox_oldest_age_seconds{app_kubernetes_io_name="orders"}', values: 1+0x30}
      - {series: 'lastcall_stop_unclean{app_kubernetes_io_name="orders"}', values: 0+0x30}
      - {series: 'lastcall_stop_unclean{app_kubernetes_io_name="other"}', values: 1+0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 12m, exp_samples: []}
  - name: a service that is not scraped
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{alertname="NotScraped"}', value: 1}]
