package e2e

import (
	"testing"

	"edged/test/rig"
)

func TestResultsReachASubscriberOfTheBuiltInBroker(t *testing.T) {
	t.Parallel()
	address := rig.FreeAddress(t)
	rig.StartEdged(t, `
brokers: {local: {listen: "`+address+`"}}
inputs: {in: {topic: dev/+device, time: ts}}
pipelines: {copy: {from: in}}
sinks: {up: {mqtt: {broker: local, topic: "agg/{device}", format: line}}}`)
	device := rig.Connect(t, "tcp://"+address)
	device.Subscribe("agg/#")
	device.Publish("dev/d1", `{"ts":1773480360,"v":2}`)
	if got, want := device.WaitReceived(1)[0], (rig.Message{Topic: "agg/d1", Payload: "copy,device=d1 v=2 1773480360000000000"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
