package mqtt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"edged/internal/transport"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// longestReconnect is short because a broker drops what it cannot queue meanwhile.
	longestReconnect = 5 * time.Second
	// steadyAfter is how long a connection must last for its end to count as a first failure.
	steadyAfter = 10 * time.Second
)

// A client is the Endpoint for an external broker.
type client struct {
	acknowledger
	broker  *Broker
	options Options
	id      string
	stop    context.CancelFunc
	done    chan struct{}

	filtersMu  sync.Mutex
	filters    []string
	subscriber *subscriber // nil between connections
}

func startClient(b *Broker, o Options) *client {
	ctx, stop := context.WithCancel(context.Background())
	c := &client{broker: b, options: o, id: b.clientID, stop: stop, done: make(chan struct{}), filters: fewest(o.Filters)}
	c.inFlight = b.InFlight
	if c.id == "" || o.Identity == nil { // a visitor must not take over the daemon's session
		c.id = o.Identity.ClientID("broker/" + b.Name)
	}
	go c.run(ctx)
	return c
}

func (c *client) run(ctx context.Context) {
	defer close(c.done)
	for failures, brief := 1, 0; ; failures++ {
		lasted, err := c.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		switch {
		case lasted >= steadyAfter:
			failures, brief = 1, 0
		case lasted == 0:
			brief = 0
		default:
			if brief++; brief >= 3 {
				err = fmt.Errorf("%w, again and again; another client may be using the client_id %s, or the broker forbids a topic", err, c.id)
			}
		}
		c.options.Handler.State(State{Err: err})
		select {
		case <-ctx.Done():
			return
		case <-time.After(transport.Backoff(failures, longestReconnect)):
		}
	}
}

// connect runs one connection to its end. lasted is zero if the broker never accepted it.
func (c *client) connect(ctx context.Context) (lasted time.Duration, err error) {
	conn, err := c.broker.dial(ctx, transport.Dial)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	to, from := &link{conn: conn}, newPacketReader(conn, 32<<10)
	abort := context.AfterFunc(ctx, func() { _ = conn.Close() })
	present, err := c.greet(to, from)
	if abort(); err != nil {
		return 0, err
	}
	began := time.Now()
	c.options.Handler.State(State{Connected: true, SessionPresent: present})
	subs := c.beginSubscribing(to, present)
	defer c.endSubscribing()
	defer c.abandon(to)
	ended := make(chan struct{})
	defer close(ended)
	go c.tend(ctx, to, ended)
	from.patience = c.broker.keepalive + max(c.broker.keepalive/2, 5*time.Second)
	from.beforeRead = c.hurry(to)
	err = c.receive(ctx, to, from, subs)
	if ctx.Err() != nil {
		_, _ = io.Copy(io.Discard, from) // closing with bytes unread would reset the connection, and lose the last acknowledgements
	}
	return time.Since(began) + 1, explainLoss(err)
}

// greet logs in, and reports whether the broker remembered the session.
func (c *client) greet(to *link, from *packetReader) (present bool, err error) {
	b := c.broker
	hello := packets.ConnectPacket{
		FixedHeader:  packets.FixedHeader{MessageType: packets.Connect},
		ProtocolName: "MQTT", ProtocolVersion: 4,
		ClientIdentifier: c.id, CleanSession: c.options.Identity == nil,
		Keepalive:    uint16(b.keepalive / time.Second),
		UsernameFlag: b.username != "", Username: b.username,
		PasswordFlag: b.password != "", Password: []byte(b.password),
	}
	_ = hello.Write(to)
	from.patience = transport.ConnectTimeout
	answer, err := from.take(4)
	switch {
	case err != nil:
		return false, fmt.Errorf("%w before the login; check the url's scheme and port, and whether it wants a client certificate", explainLoss(err))
	case answer[0] != packets.Connack<<4 || answer[1] != 2:
		return false, fmt.Errorf("%w; check the url's scheme and port", errMalformed)
	case answer[3] != packets.Accepted:
		return false, loginError(answer[3])
	}
	return answer[2]&1 != 0, nil
}

func loginError(code byte) error {
	switch code {
	case packets.ErrRefusedBadProtocolVersion:
		return errors.New("the broker does not speak MQTT 3.1.1; enable it there")
	case packets.ErrRefusedIDRejected:
		return errors.New("the broker refused the client id; set client_id to one that it allows")
	case packets.ErrRefusedBadUsernameOrPassword, packets.ErrRefusedNotAuthorised:
		return errors.New("the broker refused the login; check username and password, or the client certificate")
	default:
		return errors.New("the broker is not accepting clients now")
	}
}

func explainLoss(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errors.New("the broker stopped answering")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, net.ErrClosed):
		return errors.New("the broker closed the connection")
	}
	return err
}

// tend pings whatever the handler is doing, and says goodbye on Close.
func (c *client) tend(ctx context.Context, to *link, ended <-chan struct{}) {
	ticker := time.NewTicker(c.broker.keepalive.Truncate(time.Second) * 9 / 10)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			to.sendPacket(packets.Pingreq)
		case <-ended:
			return
		case <-ctx.Done():
			to.sendPacket(packets.Disconnect)
			to.finish()
			select {
			case <-ended:
			case <-time.After(closeTimeout):
				_ = to.conn.Close()
			}
			return
		}
	}
}

func (c *client) receive(ctx context.Context, to *link, from *packetReader, subs *subscriber) error {
	p := publicationReader{maxPayload: c.options.MaxPayload}
	p.Broker = c.broker.Name
	for ctx.Err() == nil {
		h, err := from.header()
		if err != nil {
			return err
		}
		if h.kind() != packets.Publish {
			if err := c.receiveControl(to, from, h, subs); err != nil {
				return err
			}
			continue
		}
		if err := p.read(from, h); err != nil {
			return err
		}
		c.enter(&p.Delivery, to)
		c.options.Handler.Message(&p.Delivery)
	}
	return nil
}

func (c *client) receiveControl(to *link, from *packetReader, h header, subs *subscriber) error {
	b, err := from.control(h)
	if err != nil {
		return err
	}
	switch h.kind() {
	case packets.Pingresp:
	case packets.Pubrel:
		to.sendAck(packets.Pubcomp, b.uint16())
	case packets.Suback, packets.Unsuback:
		id := b.uint16()
		if state, settled := subs.answered(id, b.rest); settled {
			c.options.Handler.State(state)
		}
	default:
		return errMalformed
	}
	return nil
}

func (c *client) beginSubscribing(to *link, present bool) *subscriber {
	c.filtersMu.Lock()
	defer c.filtersMu.Unlock()
	c.subscriber = newSubscriber(c.broker, c.options.Identity, to, present)
	c.subscriber.want(c.filters)
	return c.subscriber
}

func (c *client) endSubscribing() {
	c.filtersMu.Lock()
	defer c.filtersMu.Unlock()
	c.subscriber = nil
}

func (c *client) Subscribe(filters []string) {
	c.filtersMu.Lock()
	defer c.filtersMu.Unlock()
	if c.filters = fewest(filters); c.subscriber != nil {
		c.subscriber.want(c.filters)
	}
}

func (c *client) Close() {
	c.stop()
	<-c.done
}
