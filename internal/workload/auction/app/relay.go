package app

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
)

// relay carries standings to the other servers, through RabbitMQ.
type relay struct {
	conn    *amqp.Connection
	channel *amqp.Channel
	faults  *serve.Faults
}

const exchange = "standings"

// message is a standing on its way to other servers. It names its step, since each step numbers its standings anew.
type message struct {
	Step     int           `json:"step"`
	Standing wire.Standing `json:"standing"`
}

func openRelay(url, name string, onMessage func(message), faults *serve.Faults) (*relay, error) {
	conn, err := amqp.DialConfig(url, amqp.Config{Dial: amqp.DefaultDial(2 * time.Minute)})
	if err != nil {
		return nil, fmt.Errorf("connecting to RabbitMQ: %w", err)
	}
	r := &relay{conn: conn, faults: faults}
	deliveries, err := r.subscribe(name)
	if err != nil {
		r.close()
		return nil, fmt.Errorf("subscribing at RabbitMQ: %w", err)
	}
	go func() {
		for delivery := range deliveries {
			var m message
			if err := json.Unmarshal(delivery.Body, &m); err != nil {
				faults.Report("hearing a standing", err)
			} else {
				onMessage(m)
			}
		}
	}()
	return r, nil
}

// subscribe gives the server a durable queue, which the broker drops once nobody has read it for a while.
func (r *relay) subscribe(name string) (_ <-chan amqp.Delivery, err error) {
	r.channel, err = r.conn.Channel()
	if err != nil {
		return nil, err
	}
	if err := r.channel.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, nil); err != nil {
		return nil, err
	}
	expiry := amqp.Table{"x-expires": int32(time.Minute.Milliseconds())}
	if _, err := r.channel.QueueDeclare(name, true, false, false, false, expiry); err != nil {
		return nil, err
	}
	if err := r.channel.QueueBind(name, "", exchange, false, nil); err != nil {
		return nil, err
	}
	return r.channel.Consume(name, "", true, false, false, false, nil)
}

// send publishes a standing. It returns no error, since the bid is already stored: the other servers find a standing
// that was not sent when they next catch up.
func (r *relay) send(m message) {
	if r == nil {
		return
	}
	body, _ := json.Marshal(m) // numbers and a string always encode
	publishing := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}
	if err := r.channel.PublishWithContext(context.Background(), exchange, "", false, false, publishing); err != nil {
		r.faults.Report("sending a standing", err)
	}
}

func (r *relay) close() {
	if r != nil {
		_ = r.conn.CloseDeadline(time.Now().Add(time.Second)) // the broker may be gone already
	}
}
