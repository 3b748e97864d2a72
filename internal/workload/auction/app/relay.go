package app

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/serve"
)

// relay carries standings to the other servers, through RabbitMQ.
type relay struct {
	conn    *amqp.Connection
	channel *amqp.Channel
	faults  *serve.Faults
}

const exchange = "standings"

// message has its step, since each numbers its standings anew.
type message struct {
	Step     int           `json:"step"`
	Standing wire.Standing `json:"standing"`
}

func openRelay(url, name string, hear func(message), faults *serve.Faults) (*relay, error) {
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
				hear(m)
			}
		}
	}()
	return r, nil
}

// subscribe gives the server a durable queue, which the broker drops once nobody has read it for a while.
func (r *relay) subscribe(name string) (_ <-chan amqp.Delivery, err error) {
	if r.channel, err = r.conn.Channel(); err != nil {
		return nil, err
	}
	if err := r.channel.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, nil); err != nil {
		return nil, err
	}
	if _, err := r.channel.QueueDeclare(name, true, false, false, false, amqp.Table{"x-expires": int32(time.Minute.Milliseconds())}); err != nil {
		return nil, err
	}
	if err := r.channel.QueueBind(name, "", exchange, false, nil); err != nil {
		return nil, err
	}
	return r.channel.Consume(name, "", true, false, false, false, nil)
}

// send does not fail a bid that is stored. The others find a standing that was not sent when they next catch up.
func (r *relay) send(m message) {
	if r == nil {
		return
	}
	body, _ := json.Marshal(m) // numbers and a string always encode
	if err := r.channel.PublishWithContext(context.Background(), exchange, "", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}); err != nil {
		r.faults.Report("sending a standing", err)
	}
}

func (r *relay) close() {
	if r != nil {
		_ = r.conn.CloseDeadline(time.Now().Add(time.Second)) // the broker may be gone already
	}
}
