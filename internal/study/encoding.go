package study

import "tilemark/internal/support/textfile"

// Encoding returns the encoding that the section names for the file under another key, which must then be present.
// If the section is absent, it is UTF-8.
func (s Section) Encoding(file Section) textfile.Encoding {
	name, given := s.scalar("the name of an encoding")
	encoding, err := textfile.LookupEncoding(s.String(), name)
	switch {
	case err != nil:
		s.failf("%v", err)
	case given && !file.Exists():
		s.failf("%s is the encoding of %s, which is not given; remove it", s, file)
	case given:
		s.value.public = true
	}
	return encoding
}
