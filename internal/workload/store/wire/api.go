// Package wire is all that the store's application and its users share: its
// procedures and their messages, and the names by which its data can be found.
//
// Each procedure takes one JSON message and returns another:
//
//	login     Credentials → Session
//	register  NewCustomer → Session
//	search    []Search    → [][]Product, each in the order of their ids
//	reviews   []ProductID → [][]Review, each a product's latest, newest first
//	review    NewReview   → Review
//	purchase  Basket      → Receipt
//
// An order's searches are one call, and so are its pages of reviews, so that the
// work is the database's and not the transport's.
//
// A front end takes the calls as POST /frontN/PROCEDURE, and the database as frames.
// Either way a refusal has an HTTP status, and the message {"error": TEXT}.
package wire

import (
	"strconv"
	"time"

	"tilemark/internal/workload"
)

// Direct is the service on which the database takes frames.
const Direct workload.Service = "procedures"

// Timeout is how long a user waits for an order, and so the longest that any call is worth serving.
const Timeout = 10 * time.Second

// Procedure is one thing that the database does.
type Procedure uint16

// The procedures.
const (
	LogIn Procedure = iota
	Register
	SearchProducts
	ReadReviews
	WriteReview
	Purchase
)

var procedureNames = [...]string{"login", "register", "search", "reviews", "review", "purchase"}

func (p Procedure) String() string {
	if int(p) < len(procedureNames) {
		return procedureNames[p]
	}
	return "procedure " + strconv.Itoa(int(p))
}

// Front is a front end.
type Front uint8

// The front ends, by the minutes in five for which their users are active.
const (
	NoFront Front = iota
	Steady
	FourInFive
	ThreeInFive
)

// Path returns where a front end takes a procedure.
func (f Front) Path(p Procedure) string { return "/front" + strconv.Itoa(int(f)) + "/" + p.String() }

// The kinds of id. All count from 1.
type (
	// CustomerID names a customer.
	CustomerID int64
	// ProductID names a product.
	ProductID int64
	// ReviewID names a review. A product's later reviews have higher ones.
	ReviewID int64
	// OrderID names an order.
	OrderID int64
)

// Cents is an amount of money.
type Cents int64

// Tax returns 8.25% of an amount, to the nearest cent.
func (c Cents) Tax() Cents { return (c*825 + 5000) / 10_000 }

// The bounds of messages.
const (
	MostSearches   = 5
	MostPages      = 5 // of reviews
	MostRows       = 9 // that a search returns
	MostLines      = 9 // in a basket
	MostUnits      = 3 // in a line
	MostStars      = 5
	ReviewsPerPage = 5
)

// Credentials log a customer in.
type Credentials struct {
	Login    string `json:"login"`
	Password string `json:"password"`
}

// NewCustomer opens an account.
type NewCustomer struct {
	Credentials
	Name    string `json:"name"`
	Address string `json:"address"`
	Phone   int64  `json:"phone"`
	Card    int64  `json:"card"`
}

// Session greets a customer. Its token is signed, so the server stores nothing of it.
type Session struct {
	Customer CustomerID `json:"customer"`
	Login    string     `json:"login"`
	Token    string     `json:"token"`
	// Bought holds the products of the customer's latest order.
	Bought []Product `json:"bought"`
	// Offers holds MostLines products, so that a basket can be filled however little the searches find.
	Offers []Product `json:"offers"`
}

// Product is a film.
type Product struct {
	ID       ProductID `json:"id"`
	Title    string    `json:"title"`
	Actor    string    `json:"actor"`
	Category string    `json:"category"`
	Price    Cents     `json:"price"`
	// Stars is the mean of its reviews, rounded.
	Stars   int `json:"stars"`
	InStock int `json:"in_stock"`
}

// Field is what a search looks at.
type Field string

// The fields.
const (
	ByTitle    Field = "title" // for one whole word
	ByActor    Field = "actor"
	ByCategory Field = "category"
)

// Search asks for the first products that match, among those with an id above After.
type Search struct {
	By    Field     `json:"by"`
	For   string    `json:"for"`
	After ProductID `json:"after,omitempty"`
	Rows  int       `json:"rows"`
}

// Review is a customer's opinion of a product.
type Review struct {
	ID      ReviewID  `json:"id"`
	Product ProductID `json:"product"`
	Author  string    `json:"author"`
	Stars   int       `json:"stars"`
	Text    string    `json:"text"`
}

// NewReview is a review to be stored.
type NewReview struct {
	Token   string    `json:"token"`
	Product ProductID `json:"product"`
	Stars   int       `json:"stars"`
	Text    string    `json:"text"`
}

// Basket is what a customer wants to buy. Each line has another product.
type Basket struct {
	Token string `json:"token"`
	Lines []Line `json:"lines"`
}

// Line is some units of one product.
type Line struct {
	Product ProductID `json:"product"`
	Units   int       `json:"units"`
}

// Receipt answers a purchase. One that was rolled back has only Short, a product of which too few were in stock.
type Receipt struct {
	Order OrderID   `json:"order,omitempty"`
	Net   Cents     `json:"net,omitempty"`
	Tax   Cents     `json:"tax,omitempty"`
	Total Cents     `json:"total,omitempty"`
	Short ProductID `json:"short,omitempty"`
}

// The kinds of record.Write, whose key is the id.
const (
	OrderWrite    = "order"    // its owner is the customer, and its value the total
	ReviewWrite   = "review"   // its owner is the customer, and its value the product
	CustomerWrite = "customer" // its owner is the phone number, and its value the card
)
