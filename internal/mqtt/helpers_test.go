package mqtt

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"edged/internal/settings"
	"edged/test/rig"
)

func parseSettings(text string) (*Broker, error) {
	doc := settings.Parse("edged.yaml", []byte(text))
	b := readBroker("local", doc.Root())
	return b, doc.Err()
}

func broker(t *testing.T, format string, args ...any) *Broker {
	t.Helper()
	b, err := parseSettings(fmt.Sprintf(format, args...))
	check(t, err)
	return b
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func identity(t *testing.T, dir string) *Identity {
	t.Helper()
	id, err := LoadIdentity(dir)
	check(t, err)
	return id
}

// A recorder is an open Endpoint and all that it has delivered.
type recorder struct {
	Endpoint
	t    *testing.T
	gate chan struct{} // if not nil, Message waits for it

	mu         sync.Mutex
	deliveries []Delivery
	states     []State
}

func record(t *testing.T, b *Broker, o Options) *recorder {
	r := &recorder{t: t}
	r.open(b, o)
	return r
}

func (r *recorder) open(b *Broker, o Options) {
	o.Handler = r
	r.Endpoint = b.Open(o)
	r.t.Cleanup(r.Close)
}

func (r *recorder) Message(d *Delivery) {
	kept := *d
	kept.Topic, kept.Payload = strings.Clone(d.Topic), slices.Clone(d.Payload)
	r.mu.Lock()
	r.deliveries = append(r.deliveries, kept)
	r.mu.Unlock()
	if r.gate != nil {
		<-r.gate
	}
}

func (r *recorder) State(s State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.states = append(r.states, s)
}

// next takes states until one fits.
func (r *recorder) next(what string, fits func(State) bool) (found State) {
	r.t.Helper()
	rig.Eventually(r.t, what, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		at := slices.IndexFunc(r.states, fits)
		if at >= 0 {
			found, r.states = r.states[at], r.states[at+1:]
		}
		return at >= 0
	})
	return found
}

func (r *recorder) subscribed() State {
	r.t.Helper()
	return r.next("the subscription", func(s State) bool { return s.Subscribed })
}

func (r *recorder) failure() State {
	r.t.Helper()
	return r.next("a failure", func(s State) bool { return s.Err != nil })
}

// take returns the next n deliveries.
func (r *recorder) take(n int) (taken []Delivery) {
	r.t.Helper()
	rig.Eventually(r.t, fmt.Sprint(n, " deliveries"), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.deliveries) >= n {
			taken, r.deliveries = r.deliveries[:n], r.deliveries[n:]
		}
		return taken != nil
	})
	return taken
}

// expect takes the next deliveries, and compares their payloads.
func (r *recorder) expect(payloads ...string) []Delivery {
	r.t.Helper()
	taken := r.take(len(payloads))
	for i, d := range taken {
		if string(d.Payload) != payloads[i] {
			r.t.Fatalf("delivery %d is %q on %s, want %q", i, d.Payload, d.Topic, payloads[i])
		}
	}
	return taken
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	t.Cleanup(cancel)
	return ctx
}

// A peer speaks packet by packet, through paho's encoder.
type peer struct {
	net.Conn
	t *testing.T
}

func dialPeer(t *testing.T, address string) peer {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	return peer{conn, t}
}

func (p peer) read() packets.ControlPacket {
	p.t.Helper()
	packet, err := packets.ReadPacket(p)
	check(p.t, err)
	return packet
}

func (p peer) login(hello packets.ConnectPacket) (code byte) {
	p.t.Helper()
	hello.MessageType, hello.ProtocolName, hello.ProtocolVersion = packets.Connect, "MQTT", 4
	check(p.t, hello.Write(p))
	return p.read().(*packets.ConnackPacket).ReturnCode
}

func (p peer) publish(id uint16, qos byte, payload string) {
	p.t.Helper()
	packet := packets.PublishPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Publish, Qos: qos}, TopicName: "a/b", MessageID: id, Payload: []byte(payload)}
	check(p.t, packet.Write(p))
}

// answers pings, and returns all that came before the pong.
func (p peer) answers() (texts []string) {
	p.t.Helper()
	check(p.t, packets.NewControlPacket(packets.Pingreq).Write(p))
	for {
		packet := p.read()
		if _, pong := packet.(*packets.PingrespPacket); pong {
			return texts
		}
		kind, _, _ := strings.Cut(packet.String(), ":")
		texts = append(texts, fmt.Sprint(kind, " ", packet.Details().MessageID))
	}
}

// devices counts those that are logged in to the built-in broker.
func (r *recorder) devices() int {
	s := r.Endpoint.(*server)
	s.devicesMu.Lock()
	defer s.devicesMu.Unlock()
	return len(s.devices)
}

func publish(t *testing.T, p *Publisher, messages []Publication) error {
	_, err := p.Publish(patiently(t), messages)
	return err
}
