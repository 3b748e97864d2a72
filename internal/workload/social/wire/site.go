// Package wire is what the social site and its users agree on: addresses, forms and sample accounts.
//
// Every reply but an image is a whole HTML page, in which users rely on these marks:
//
//	<link rel="canonical" href="PATH">                what the page is; after a form, what the form led to
//	<body data-viewer="LOGIN">                        who is logged in, or nothing
//	<h1>TEXT</h1>                                     the same text as in the links to the page
//	<a href="/events/ID">TEXT</a>                     an event
//	<a href="/people/ID">TEXT</a>                     a person
//	<a data-uses="N" href="PATH" ...>TAG</a>          a tag of the cloud, which N events have
//	<a ... rel="tag">TAG</a>                          a tag of an event
//	<section data-total="N">                          how many events a search found, on all its pages
//	<a rel="next" href="PATH">                        the search's next page
//	<img src="PATH" data-bytes="N" data-crc="N" ...>  an image, with its size and its CRC-32C
package wire

import (
	"strconv"
	"time"
)

// TownID counts from 1. A town has its own people, events and tags.
type TownID int64

// Path returns the address of the town's front page.
func (t TownID) Path() string { return "/towns/" + strconv.FormatInt(int64(t), 10) }

// The addresses of people and events are these, followed by an id.
const (
	PersonPrefix = "/people/"
	EventPrefix  = "/events/"
)

// LoginPath takes LoginField and PasswordField.
// It sets the SessionCookie, and answers with the front page of the person's town.
const (
	LoginPath     = "/login"
	SessionCookie = "session"
)

// Form is a multipart form with a photograph. Its two addresses follow that of a town.
type Form struct{ Page, Action string }

// The forms. Each is answered with the page of what it added.
var (
	// PersonForm takes LoginField, PasswordField, NameField, AddressField, TextField and PhotoField.
	PersonForm = Form{Page: "/join", Action: "/people"}
	// EventForm needs a session. It takes NameField, AddressField, StartsField, TagsField, TextField and PhotoField.
	EventForm = Form{Page: "/announce", Action: "/events"}
)

// Field is the name of a form's field.
type Field string

// The fields.
const (
	LoginField    Field = "login"
	PasswordField Field = "password"
	NameField     Field = "name"
	AddressField  Field = "address"
	TextField     Field = "text"
	StartsField   Field = "starts" // in TimeLayout
	TagsField     Field = "tags"   // up to MostTags words
	PhotoField    Field = "photo"  // a JPEG
)

const (
	// TimeLayout is the format of a browser's field for a date and a time.
	TimeLayout = "2006-01-02T15:04"
	// MostTags is how many tags an event can have.
	MostTags = 5
	// FrontEvents is how many events a front page lists.
	FrontEvents = 10
	// SearchEvents is how many events a full page of a search lists.
	SearchEvents = 6
)

// SeasonLength is the time over which the loaded events are spread.
const SeasonLength = 365 * 24 * time.Hour

// SeasonEnds follows the last of the loaded events. A fixed date keeps the data a function of the seed alone.
var SeasonEnds = time.Date(2041, time.January, 1, 0, 0, 0, 0, time.UTC)

// The kinds of record.Write. Key is the id, Owner the town, and Value the checksum of the image at display size.
const (
	PersonWrite = "person"
	EventWrite  = "event"
)
