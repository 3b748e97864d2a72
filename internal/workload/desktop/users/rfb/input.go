package rfb

import (
	"image"
	"slices"
)

// Input is some keys and clicks.
type Input []byte

// Key is an X keysym. That of a Latin character is its code.
type Key uint32

// The keys that are no characters.
const (
	Tab      Key = 0xff09
	Return   Key = 0xff0d
	Escape   Key = 0xff1b
	PageDown Key = 0xff56
	Control  Key = 0xffe3
	Alt      Key = 0xffe9
	Super    Key = 0xffeb
)

// Press puts some keys down in order, and lets them go in the reverse.
func (in Input) Press(keys ...Key) Input {
	in = slices.Clip(in)
	for _, key := range keys {
		in = be.AppendUint32(append(in, keyEvent, 1, 0, 0), uint32(key))
	}
	for _, key := range slices.Backward(keys) {
		in = be.AppendUint32(append(in, keyEvent, 0, 0, 0), uint32(key))
	}
	return in
}

// Type presses the key of each character.
func (in Input) Type(text string) Input {
	for _, r := range text {
		in = in.Press(Key(r))
	}
	return in
}

// Click moves the pointer, and presses its first button.
func (in Input) Click(at image.Point) Input {
	in = slices.Clip(in)
	for _, buttons := range []byte{0, 1, 0} {
		in = be.AppendUint16(be.AppendUint16(append(in, pointerEvent, buttons), uint16(at.X)), uint16(at.Y))
	}
	return in
}
