inputs:
  sensors:
    topic: sensors/+device        # {"ts": 1773480413, "temp": 21.43, "hum": 48.2}
    time: ts

pipelines:
  m5:
    from: sensors
    window: {tumbling: {size: 5m}}
    slack: 30s
    aggregate: [mean, min, max]
    derive:                       # digits beyond the sensor's do not compress
      temp_mean: round(temp_mean, 2)
      hum_mean: round(hum_mean, 1)

sinks:
  uplink:
    mqtt:
      url: ssl://${UPLINK}        # such as mqtt.example.com:8883
      tls: {ca: ca.pem}
      keepalive: 15m
      topic: gw17                 # one topic, so that one message holds everything
      format: line
      flush: 1h
      batch: 100KiB
      gzip: true
