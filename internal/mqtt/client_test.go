package mqtt

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"edged/stream"
	"edged/test/rig"
)

func TestOnlyUnacknowledgedMessagesComeAgain(t *testing.T) {
	for _, newer := range []bool{false, true} {
		for _, qos := range []byte{1, 2} {
			t.Run(fmt.Sprint("newer=", newer, ",qos=", qos), func(t *testing.T) {
				t.Parallel()
				m, dir := rig.StartMosquitto(t, rig.MosquittoOptions{Newer: newer}), t.TempDir()
				b, device := broker(t, "{url: %q, qos: %d, in_flight: 3}", m.URL, qos), rig.Connect(t, m.URL)
				device.QoS = qos
				first := record(t, b, Options{Identity: identity(t, dir), Filters: []string{"a/+"}})
				if first.subscribed().SessionPresent {
					t.Error("a new gateway has a session")
				}
				device.PublishAll([]rig.Message{{Topic: "a/1", Payload: "1"}, {Topic: "a/2", Payload: "2"}, {Topic: "a/3", Payload: "3"}})
				got := first.expect("1", "2", "3")
				if got[1].Urgent || !got[2].Urgent || !first.Waiting() {
					t.Errorf("only the third message fills in_flight: %+v", got)
				}
				if first.Ack(got[1].Seq); first.Waiting() {
					t.Error("still waiting after the acknowledgement")
				}
				first.Close()
				device.Publish("a/4", "4")

				second := record(t, b, Options{Identity: identity(t, dir), Filters: []string{"a/+"}})
				again := second.expect("3", "4")
				if !again[0].Dup || again[0].ID != got[2].ID || again[0].Topic != "a/3" || again[0].Broker != "local" || !second.subscribed().SessionPresent {
					t.Errorf("%+v came again as %+v", got[2], again[0])
				}
			})
		}
	}
}

func TestStartsBeforeTheBrokerAndOutlivesIt(t *testing.T) {
	t.Parallel()
	m := rig.StartMosquitto(t, rig.MosquittoOptions{})
	m.Stop()
	r := record(t, broker(t, "url: %s", m.URL), Options{Identity: identity(t, t.TempDir()), Filters: []string{"a"}})
	wantError(t, r.failure().Err, "refused")
	m.Start()
	r.subscribed()
	rig.Connect(t, m.URL).Publish("a", "before")
	old := r.expect("before")[0]

	m.Restart()
	if r.subscribed().SessionPresent {
		t.Error("a broker without persistence kept the session")
	}
	rig.Connect(t, m.URL).Publish("a", "after")
	if fresh := r.expect("after")[0]; fresh.ID != old.ID {
		t.Fatalf("the test needs one packet id on both connections, not %d and %d", old.ID, fresh.ID)
	}
	r.Ack(old.Seq)
	r.Close()
	record(t, r.Endpoint.(*client).broker, r.Endpoint.(*client).options).expect("after") // the old acknowledgement did not count for it
}

func TestSubscriptionsFollowTheFilters(t *testing.T) {
	t.Parallel()
	m, dir := rig.StartMosquitto(t, rig.MosquittoOptions{}), t.TempDir()
	b, device := broker(t, "url: %s", m.URL), rig.Connect(t, m.URL)
	publishAll := func() {
		for _, topic := range []string{"old", "kept", "new", "last"} {
			device.Publish(topic, topic)
		}
	}
	device.PublishAll([]rig.Message{{Topic: "kept", Payload: "retained", Retain: true}})
	r := record(t, b, Options{Identity: identity(t, dir), Filters: []string{"old", "kept", "last"}})
	if r.subscribed(); !r.expect("retained")[0].Retained {
		t.Error("the retained message is not marked")
	}
	r.Subscribe([]string{"kept", "new", "last"})
	r.subscribed()
	publishAll()
	r.Ack(r.expect("kept", "new", "last")[2].Seq)
	r.Close()

	r = record(t, b, Options{Identity: identity(t, dir), Filters: []string{"last"}})
	r.subscribed()
	publishAll()
	r.expect("last")
}

// Mosquitto grants even what its access list denies, so a scripted broker refuses here.
func TestRefusedSubscriptionIsReported(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	r := record(t, broker(t, "url: tcp://%s", listener.Addr()), Options{Filters: []string{"open", "secret/#", "secret/covered"}})
	conn, err := listener.Accept()
	check(t, err)
	defer conn.Close()
	p := peer{conn, t}
	p.read()
	check(t, packets.NewControlPacket(packets.Connack).Write(p))
	request := p.read().(*packets.SubscribePacket)
	if !slices.Equal(request.Topics, []string{"open", "secret/#"}) {
		t.Errorf("subscribed to %q", request.Topics)
	}
	answer := packets.SubackPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Suback}, MessageID: request.MessageID, ReturnCodes: []byte{1, 0x80}}
	check(t, answer.Write(p))
	state := r.failure()
	if wantError(t, state.Err, "secret/#"); state.Subscribed || !state.Connected || !slices.Equal(state.Refused, []string{"secret/#"}) {
		t.Errorf("got %+v", state)
	}
}

func TestBlockedHandlerKeepsTheConnection(t *testing.T) {
	t.Parallel()
	m := rig.StartMosquitto(t, rig.MosquittoOptions{Extra: "log_type all"})
	r := &recorder{t: t, gate: make(chan struct{})}
	r.open(broker(t, "{url: %q, keepalive: 3s, client_id: blocked}", m.URL), Options{Identity: identity(t, t.TempDir()), Filters: []string{"a"}})
	r.subscribed()
	device := rig.Connect(t, m.URL)
	device.Publish("a", "1")
	r.expect("1")
	rig.Eventually(t, "pings beyond the client's own patience", func() bool { return strings.Count(m.Log(), "PINGREQ from blocked") >= 4 })
	close(r.gate)
	device.Publish("a", "2")
	r.expect("2")
}

func TestSilentLinkIsGivenUp(t *testing.T) {
	t.Parallel()
	proxy := rig.StartProxy(t, rig.StartMosquitto(t, rig.MosquittoOptions{}).Address)
	r := record(t, broker(t, "{url: tcp://%s, keepalive: 1s}", proxy.Address), Options{Filters: []string{"a"}})
	r.subscribed()
	proxy.Stall()
	wantError(t, r.failure().Err, "stopped answering")
	proxy.Restore()
	r.subscribed()
}

func TestOversizedMessageIsSkippedNotFatal(t *testing.T) {
	t.Parallel()
	m := rig.StartMosquitto(t, rig.MosquittoOptions{})
	r := record(t, broker(t, "url: %s", m.URL), Options{Filters: []string{"a"}, MaxPayload: 100_000})
	r.subscribed()
	fits := strings.Repeat("0123456789", 10_000)
	rig.Connect(t, m.URL).PublishAll([]rig.Message{{Topic: "a", Payload: strings.Repeat(fits, 50)}, {Topic: "a", Payload: fits}, {Topic: "a", Payload: "next"}})
	if got := r.expect(fits[:keptBytes], fits, "next"); got[0].Size != 5_000_000 || got[1].Size != 100_000 {
		t.Errorf("sizes are %d and %d", got[0].Size, got[1].Size)
	}
}

func TestEveryTransport(t *testing.T) {
	t.Parallel()
	certs, port := rig.NewCertificates(t), func() string { return strings.TrimPrefix(rig.FreeAddress(t), "127.0.0.1:") }
	secured, socket, securedSocket := port(), port(), port()
	files := fmt.Sprintf("cafile %s\ncertfile %s\nkeyfile %s\n", certs.CA, certs.Cert, certs.Key)
	const webSockets = " 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\nbind_interface lo\n"
	m := rig.StartMosquitto(t, rig.MosquittoOptions{
		Users: map[string]string{"ann": "s3cret"},
		Extra: "listener " + secured + " 127.0.0.1\nrequire_certificate true\n" + files + "listener " + socket + webSockets + "listener " + securedSocket + webSockets + files,
	})
	const login = ", username: ann, password: s3cret"
	trust, both := fmt.Sprintf(", tls: {ca: %q}", certs.CA), fmt.Sprintf(", tls: {ca: %q, cert: %q, key: %q}", certs.CA, certs.Cert, certs.Key)
	for _, c := range []struct{ url, more, failure string }{
		{m.URL, login, ""},
		{"mqtt://ann:s3cret@" + m.Address, "", ""},
		{"ssl://127.0.0.1:" + secured, login + both, ""},
		{"ws://127.0.0.1:" + socket + "/mqtt", login, ""},
		{"wss://127.0.0.1:" + securedSocket, login + trust, ""},
		{m.URL, ", username: ann, password: s3cret-not", "check username and password"},
		{"mqtts://127.0.0.1:" + secured, login, "tls.ca"},
		{"ssl://127.0.0.1:" + secured, login + trust, "client certificate"},
		{"ssl://127.0.0.1:" + secured, login + strings.Replace(both, "{", "{server_name: other, ", 1), "tls.server_name"},
		{"tcp://127.0.0.1:" + secured, login, "scheme and port"},
	} {
		b := broker(t, "{url: %q%s}", c.url, c.more)
		err := b.Probe(patiently(t), []string{"a"})
		if strings.Contains(fmt.Sprint(err, b), "s3cret") {
			t.Errorf("%s shows the password: %v", b, err)
		}
		if c.failure != "" {
			wantError(t, err, c.failure)
			continue
		}
		check(t, err)
		r, publisher := record(t, b, Options{Filters: []string{"a"}}), NewPublisher(b, "")
		r.subscribed()
		long := strings.Repeat("x", 70_000)
		check(t, publish(t, publisher, []Publication{{Topic: "a", Payload: []byte(long), QoS: 1}, {Topic: "a", Payload: []byte(c.url), QoS: 1}}))
		r.expect(long, c.url)
		if sent, received := publisher.Traffic(); sent < 70_000 || received == 0 {
			t.Errorf("%s: counted %d sent and %d received", b, sent, received)
		}
		publisher.Close()
		r.Close()
	}
}

func TestVisitorsLeaveTheSessionAlone(t *testing.T) {
	t.Parallel()
	m, id := rig.StartMosquitto(t, rig.MosquittoOptions{}), identity(t, t.TempDir())
	b := broker(t, "{url: %q, client_id: gateway}", m.URL)
	r := record(t, b, Options{Identity: id, Filters: []string{"a"}})
	r.subscribed()
	r.Close()
	rig.Connect(t, m.URL).PublishAll([]rig.Message{{Topic: "a", Payload: "queued", Retain: true}})

	check(t, b.Probe(patiently(t), []string{"a"}))
	ctx, cancel := context.WithCancel(patiently(t))
	seen := ""
	check(t, b.Watch(ctx, []string{"#"}, func(m *stream.Message) { seen = string(m.Payload); cancel() }))
	if cancel(); seen != "queued" {
		t.Errorf("Watch saw %q", seen)
	}
	publisher := NewPublisher(b, "")
	defer publisher.Close()
	check(t, publish(t, publisher, []Publication{{Topic: "b", QoS: 1}}))
	if record(t, b, Options{Identity: id, Filters: []string{"a"}}).expect("queued")[0].Retained {
		t.Error("the queued message is gone")
	}
}

func TestSharedClientIDIsDiagnosed(t *testing.T) {
	t.Parallel()
	b := broker(t, "{url: %q, client_id: twin}", rig.StartMosquitto(t, rig.MosquittoOptions{}).URL)
	record(t, b, Options{Identity: identity(t, t.TempDir())})
	record(t, b, Options{Identity: identity(t, t.TempDir())}).next("the diagnosis", func(s State) bool {
		return s.Err != nil && strings.Contains(s.Err.Error(), "client_id twin")
	})
}

func TestPublisherNeverClaimsWhatWasNotAcknowledged(t *testing.T) {
	t.Parallel()
	proxy := rig.StartProxy(t, rig.StartMosquitto(t, rig.MosquittoOptions{}).Address)
	publisher, one := NewPublisher(broker(t, "url: tcp://%s", proxy.Address), ""), []Publication{{Topic: "a", QoS: 1}}
	defer publisher.Close()
	check(t, publish(t, publisher, one))
	proxy.Stall()
	before, _ := publisher.Traffic()
	failed := make(chan error)
	go func() { failed <- publish(t, publisher, one) }()
	rig.Eventually(t, "the message to leave", func() bool { sent, _ := publisher.Traffic(); return sent > before })
	proxy.Restore()
	select {
	case err := <-failed:
		wantError(t, err, "closed the connection")
	case <-time.After(rig.Patience):
		t.Fatal("Publish hangs")
	}
	check(t, publish(t, publisher, one))
}
