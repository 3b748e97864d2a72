package search_test

import (
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/judge/search"
	"tilemark/internal/record"
)

// trialsOf reads steps like "p1000+": a probe or a confirmation, its load, and whether it passed (+),
// failed (-), failed narrowly (~) or was invalid (?).
func trialsOf(t *testing.T, text string) (trials []search.Trial) {
	t.Helper()
	purposes := map[byte]record.Purpose{'p': record.Probe, 'c': record.Confirm}
	verdicts := map[byte]record.Verdict{'+': record.Pass, '-': record.Fail, '~': record.Fail, '?': record.Invalid}
	for word := range strings.FieldsSeq(text) {
		load, err := strconv.ParseFloat(word[1:len(word)-1], 64)
		if err != nil {
			t.Fatal(err)
		}
		mark := word[len(word)-1]
		trials = append(trials, search.Trial{Load: load, Purpose: purposes[word[0]], Verdict: verdicts[mark], Narrow: mark == '~'})
	}
	return trials
}

// Earlier versions halved the bracket. Their run folders must still verify, so their searches must end alike.
func TestSearchesThatHalvedStillEndAlike(t *testing.T) {
	standard := quick
	standard.Resolution, standard.Confirmations = 0.01, 3
	for _, c := range []struct {
		config         search.Config
		steps          string
		maximum, above float64
	}{
		{quick, `
			p1000+ p4000+ p7310- p5410- p4650+ p5020~ p5020+ p5210+ p5410+ p6290+
			p6780+ p7040+ p7310+ p9020- p8120+ p8560+ p8790+ p9020~ c8790- c8400-
			c8030- c7680? c7680? c7340- c6200- c4530+ c5300+ c5730+ c5960+`, 5960, 6200},
		{standard, `
			p1000+ p2000~ p2000~ p1410+ p1680+ p1830+ p1910+ p1950+ p1970+ p1980+
			c1980+ c1980~ c1960- c1920+ c1920+ c1920+`, 1920, 1960},
		{quick, "p1000- p333- p111- p37- p30-", 0, 30},
		{quick, "p1000- p333- p111- p37- p30~ p30~", 0, 30},
	} {
		trials := trialsOf(t, c.steps)
		end := search.Next(c.config, trials)
		if !end.Done || end.Maximum != c.maximum || trials[end.Above].Load != c.above {
			t.Errorf("%s\ngave %+v", c.steps, end)
		}
	}
}
