# For Pyroscope's configuration, with alloy.alloy. This has not been run with Pyroscope.
# Alloy gives a whole profile one service_name. This files each sample under its own service. The
# rule applies to all that has a label `service`, whoever sent it.
limits:
  ingestion_relabeling_rules:
    - action: replace
      source_labels: [service]
      regex: .+
      target_label: service_name
      replacement: $0
