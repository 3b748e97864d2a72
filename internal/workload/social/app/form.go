package app

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tilemark/internal/workload/kit/imaging"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/social/wire"
)

const (
	// largestUpload bounds a whole form, which is held in memory.
	largestUpload = 2 << 20
	// The most characters in a field of one line, and of several.
	longestLine, longestText = 120, 4000
)

// word matches a login or a tag. These can go into a URL without escaping.
var word = regexp.MustCompile(`^[a-z0-9]{2,32}$`)

// form is a multipart form that has been received. It keeps the first fault in the fields that are taken from it.
type form struct {
	request
	fault error
}

func (r request) receiveForm() (*form, error) {
	r.Body = http.MaxBytesReader(r.reply, r.Body, largestUpload)
	if err := r.ParseMultipartForm(largestUpload); err != nil {
		return nil, formProblem(err)
	}
	return &form{request: r}, nil
}

func formProblem(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return serve.ErrBodyTooLarge
	}
	return errBadForm
}

func (f *form) value(name wire.Field) string { return f.PostForm.Get(string(name)) }

func (f *form) require(ok bool, name wire.Field, rule string, limits ...any) {
	if !ok {
		f.fault = cmp.Or(f.fault, serve.BadRequest(fmt.Sprintf("%q must be ", name)+fmt.Sprintf(rule, limits...)))
	}
}

func (f *form) text(name wire.Field, longest int) string {
	text := strings.TrimSpace(f.value(name))
	valid := text != "" && utf8.ValidString(text) && utf8.RuneCountInString(text) <= longest
	f.require(valid, name, "1 to %d characters", longest)
	return text
}

func (f *form) login() string {
	login := f.value(wire.LoginField)
	f.require(word.MatchString(login), wire.LoginField, "2 to 32 small letters or digits")
	return login
}

// password keeps any spaces around it.
func (f *form) password() string {
	f.text(wire.PasswordField, longestLine)
	return f.value(wire.PasswordField)
}

func (f *form) starts() time.Time {
	starts, err := time.Parse(wire.TimeLayout, f.value(wire.StartsField))
	f.require(err == nil, wire.StartsField, "a date and a time, such as 2041-05-31T19:30")
	return starts
}

func (f *form) tags() []string {
	tags := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(f.text(wire.TagsField, longestText)))))
	notWord := func(tag string) bool { return !word.MatchString(tag) }
	f.require(len(tags) <= wire.MostTags && !slices.ContainsFunc(tags, notWord),
		wire.TagsField, "up to %d words of 2 to 32 letters or digits", wire.MostTags)
	return tags
}

// images resizes the photograph, unless a field was at fault.
func (f *form) images() ([sizes][]byte, error) {
	photo, _, err := f.FormFile(string(wire.PhotoField))
	if f.fault != nil || err != nil {
		return [sizes][]byte{}, cmp.Or(f.fault, errNoPhoto)
	}
	defer photo.Close()
	bounds := imaging.Bounds{thumbnail: {X: 120, Y: 90}, display: {X: 400, Y: 300}}
	return f.app.resizer.Resize(f.Context(), photo, bounds)
}
