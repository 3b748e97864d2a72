package app

import (
	"crypto/rand"
	"os"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

// formView is an empty form.
type formView struct {
	frame
	Action string
	layout string
}

func (v formView) file() string { return v.layout }

func (r request) formPage(town wire.TownID, form wire.Form, title, layout string) (*formView, error) {
	v := &formView{
		frame:  frame{Path: town.Path() + form.Page, Title: title},
		Action: town.Path() + form.Action,
		layout: layout,
	}
	return v, r.read(func(c *sqldb.Conn) error { return r.fillFrame(c, &v.frame, town) })
}

func (r request) personForm(town wire.TownID) (view, error) {
	return r.formPage(town, wire.PersonForm, "Join", "join.html")
}

func (r request) eventForm(town wire.TownID) (view, error) {
	v, err := r.formPage(town, wire.EventForm, "Announce an event", "announce.html")
	if err == nil && v.Viewer.ID == 0 {
		err = serve.ErrNotLoggedIn
	}
	return v, err
}

func (r request) addPerson(town wire.TownID) (view, error) {
	f, err := r.submitted(town, r.personForm)
	if err != nil {
		return nil, err
	}
	person := personRow{
		town: town, login: f.login(), salt: make([]byte, serve.SaltBytes),
		name:    f.text(wire.NameField, longestLine),
		address: f.text(wire.AddressField, longestLine),
		about:   f.text(wire.TextField, longestText),
	}
	rand.Read(person.salt)
	person.hash, err = serve.HashPassword(f.password(), person.salt)
	if err != nil {
		return nil, err
	}
	err = f.store(func(tx *sqldb.Tx, p picture) error {
		person.id = personID(p.id)
		person.picture = p
		return person.insert(tx)
	})
	if err != nil {
		return nil, err
	}
	return r.personPage(person.id)
}

func (r request) addEvent(town wire.TownID) (view, error) {
	f, err := r.submitted(town, r.eventForm)
	if err != nil {
		return nil, err
	}
	event := eventRow{
		town: town, host: r.viewer, starts: f.starts(), tags: f.tags(),
		title:       f.text(wire.NameField, longestLine),
		venue:       f.text(wire.AddressField, longestLine),
		description: f.text(wire.TextField, longestText),
	}
	err = f.store(func(tx *sqldb.Tx, p picture) error {
		event.id = eventID(p.id)
		event.picture = p
		return event.insert(tx)
	})
	if err != nil {
		return nil, err
	}
	return r.eventPage(event.id)
}

// submitted receives a form, after checking that its sender may see the form's page.
func (r request) submitted(town wire.TownID, page func(wire.TownID) (view, error)) (*form, error) {
	if _, err := page(town); err != nil {
		return nil, err
	}
	return r.receiveForm()
}

// store resizes the photograph and flushes its images before insert commits their row, so no row ever lacks its file.
func (f *form) store(insert func(*sqldb.Tx, picture) error) error {
	images, err := f.images()
	if err != nil {
		return err
	}
	a := f.app
	if !a.prepareLock.TryRLock() {
		return serve.ErrUnavailable
	}
	defer a.prepareLock.RUnlock()
	if !a.open.Load() {
		return serve.ErrUnavailable
	}
	p, err := a.storePicture(firstStepID+pictureID(a.added.Add(1)), images)
	if err == nil {
		err = a.db.Write(f.Context(), func(tx *sqldb.Tx) error { return insert(tx, p) })
	}
	if err != nil {
		_ = os.Remove(a.uploads.Path(p.id.upload())) // if this fails, the next Prepare removes it
	}
	return err
}
