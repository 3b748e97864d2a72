package users

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/kit/browse"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/social/wire"
)

// addition is a form, filled in but for its photograph.
type addition struct {
	form wire.Form
	// prefix starts the address of what is added, and write is its kind for the audit.
	prefix, write string
	name, text    string
	others        []answer
}

type answer struct {
	field wire.Field
	value string
}

func (u *user) addPerson(req requester) error {
	p, err := u.add(req, addition{
		form: wire.PersonForm, prefix: wire.PersonPrefix, write: wire.PersonWrite,
		name: u.rng.Person(), text: u.rng.Text(u.rng.Between(60, 140)),
		others: []answer{
			{wire.LoginField, fmt.Sprintf("guest%016x", u.rng.Uint64())},
			{wire.PasswordField, fmt.Sprintf("%016x", u.rng.Uint64())},
		},
	})
	if err != nil {
		return err
	}
	req.people = []link{{p.path, p.heading}}
	return req.showPerson(p)
}

func (u *user) addEvent(req requester) error {
	if req.viewer == "" {
		if err := u.logIn(req); err != nil {
			return err
		}
	}
	tags := make([]string, u.rng.Between(3, wire.MostTags))
	for i := range tags {
		tags[i] = req.popularTag(u.rng).text
	}
	// A new event has no comments yet, so its page is cheap. It is dated after the stored
	// ones, so that it does not push them off the lists and make a long step ever easier.
	starts := wire.SeasonEnds.Add(time.Duration(u.rng.Int64N(int64(wire.SeasonLength)))).Truncate(time.Hour)
	p, err := u.add(req, addition{
		form: wire.EventForm, prefix: wire.EventPrefix, write: wire.EventWrite,
		name: "An evening with " + u.rng.Person(), text: u.rng.Text(u.rng.Between(400, 1000)),
		others: []answer{{wire.StartsField, starts.Format(wire.TimeLayout)}, {wire.TagsField, strings.Join(tags, " ")}},
	})
	if err != nil {
		return err
	}
	req.events = []link{{p.path, p.heading}}
	return req.showEvent(p)
}

// add opens a form and sends it. It returns the page of what was added, which the audit must then find.
func (u *user) add(req requester, a addition) (page, error) {
	if _, err := req.open(u.town.Path() + a.form.Page); err != nil {
		return page{}, err
	}
	answers := append([]answer{
		{wire.NameField, a.name}, {wire.AddressField, u.rng.Address()}, {wire.TextField, a.text},
	}, a.others...)
	request := upload(u.town.Path()+a.form.Action, answers, datagen.Pick(u.rng, u.album), u.rng)
	p, err := req.load(request, req.viewer)
	if err != nil {
		return p, err
	}
	id, err := strconv.ParseInt(strings.TrimPrefix(p.path, a.prefix), 10, 64)
	if err != nil || p.heading != a.name || len(p.images) == 0 || !bytes.Contains(p.html, []byte(a.text)) {
		return p, driver.Wrong("the new %s %q was answered with %s, %q, which lacks part of it",
			a.write, a.name, p.path, p.heading)
	}
	u.userCtx.Acknowledged(record.Write{Kind: a.write, Key: id, Owner: int64(u.town), Value: int64(p.images[0].CRC)})
	return p, nil
}

// upload returns the POST of a multipart form. Writing to a buffer cannot fail.
func upload(target string, answers []answer, photo photograph, rng datagen.Stream) *browse.Request {
	const roomForAnswers = 4 << 10
	body := bytes.NewBuffer(make([]byte, 0, len(photo)+roomForAnswers))
	form := multipart.NewWriter(body)
	for _, a := range answers {
		_ = form.WriteField(string(a.field), a.value)
	}
	file, _ := form.CreateFormFile(string(wire.PhotoField), "photo.jpg")
	_, _ = file.Write(photo)
	photograph(body.Bytes()[body.Len()-len(photo):]).retouch(rng)
	_ = form.Close()
	return browse.Submit(target, form.FormDataContentType(), body.Bytes())
}
