# For parca.yaml: pull from `stacktap serve -a` on Parca's machine. This has not been run with Parca.
scrape_configs:
  - job_name: stacktap
    scrape_interval: 10s
    static_configs:
      - targets: ["127.0.0.1:6061"]
        # Begins each stack with its service, since Parca keeps no labels of samples. In `params`,
        # it would make Parca add `seconds` to the URL again and again.
        labels: {__param_store: parca}
    # With --token-file:
    # authorization:
    #   credentials_file: /etc/stacktap/token
    profiling_config:
      pprof_config:
        # Without delta, Parca does not say how many seconds it wants.
        process_cpu: {enabled: true, delta: true, path: /debug/pprof/profile}
        # stacktap has none of Go's other profiles.
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
