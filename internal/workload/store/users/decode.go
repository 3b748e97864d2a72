package users

import (
	"github.com/tidwall/gjson"

	"tilemark/internal/workload/store/wire"
)

// Replies are read without reflection, and their strings are not copied, to keep the driver cheap.
// A field that is missing is left zero, for the checks to find.

func readSession(reply gjson.Result) (s wire.Session) {
	for key, value := range reply.ForEach {
		switch key.Str {
		case "customer":
			s.Customer = wire.CustomerID(value.Int())
		case "login":
			s.Login = value.Str
		case "token":
			s.Token = value.Str
		case "bought":
			s.Bought = readProducts(value)
		case "offers":
			s.Offers = readProducts(value)
		}
	}
	return s
}

func readProducts(list gjson.Result) []wire.Product {
	products := make([]wire.Product, 0, wire.MostRows)
	for _, item := range list.ForEach {
		var p wire.Product
		for key, value := range item.ForEach {
			switch key.Str {
			case "id":
				p.ID = wire.ProductID(value.Int())
			case "title":
				p.Title = value.Str
			case "actor":
				p.Actor = value.Str
			case "category":
				p.Category = value.Str
			case "price":
				p.Price = wire.Cents(value.Int())
			case "stars":
				p.Stars = int(value.Int())
			}
		}
		products = append(products, p)
	}
	return products
}

func readPage(list gjson.Result) (page []wire.Review) {
	for _, item := range list.ForEach {
		page = append(page, readReview(item))
	}
	return page
}

func readReview(reply gjson.Result) (r wire.Review) {
	for key, value := range reply.ForEach {
		switch key.Str {
		case "id":
			r.ID = wire.ReviewID(value.Int())
		case "product":
			r.Product = wire.ProductID(value.Int())
		case "author":
			r.Author = value.Str
		case "stars":
			r.Stars = int(value.Int())
		case "text":
			r.Text = value.Str
		}
	}
	return r
}

func readReceipt(reply gjson.Result) wire.Receipt {
	number := func(key string) int64 { return reply.Get(key).Int() }
	return wire.Receipt{
		Order: wire.OrderID(number("order")), Short: wire.ProductID(number("short")),
		Net: wire.Cents(number("net")), Tax: wire.Cents(number("tax")), Total: wire.Cents(number("total")),
	}
}
