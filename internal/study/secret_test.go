package study_test

import (
	"maps"
	"strings"
	"testing"

	"tilemark/internal/study"
)

var secretive = inWorkload(`url: https://me:p%40ss-word@shop/a@b
key: literal-key
tags: ["${DSN}", "${ONE}", "redis://:pw@cache", "http://shop:80/a@b"]
headers:
  Authorization: Bearer literal-token
  Proxy-Authorization: Bearer ${TOKEN}
  Cookie: id=literal-cookie; n=${WORD}
  Accept: text/html`) + "load: {users: ${N}}\nname: run-${WORD}"

func TestResolvedHoldsNoSecret(t *testing.T) {
	first := read(secretive)
	resolved := string(first.Resolved())
	for _, want := range []string{
		`url: "https://me:${TILEMARK_SECRET_1}@shop/a@b"`,
		`key: "${TILEMARK_SECRET_2}"`,
		`- "redis://:${TILEMARK_SECRET_3}@cache"`,
		`- "http://shop:80/a@b"`,
		`Authorization: "${TILEMARK_SECRET_4}"`,
		`Proxy-Authorization: "Bearer ${TOKEN}"`,
		`Cookie: "${TILEMARK_SECRET_5}${WORD}"`,
		`Accept: text/html`,
		`users: "${N}"`,
	} {
		if !strings.Contains(resolved, " "+want+"\n") {
			t.Errorf("%s is not in\n%s", want, resolved)
		}
	}
	if first.Study.Name != "run-${WORD}" {
		t.Errorf("the name is %q", first.Study.Name)
	}

	const asks = "environment variable TILEMARK_SECRET_1 is not set; set it to the secret that the original study had here"
	if faults := read(resolved).faults; !strings.Contains(faults, asks) {
		t.Errorf("without the secrets, got %s", faults)
	}
	env := environment{
		"TILEMARK_SECRET_1": "p%40ss-word", "TILEMARK_SECRET_2": "literal-key", "TILEMARK_SECRET_3": "pw",
		"TILEMARK_SECRET_4": "Bearer literal-token", "TILEMARK_SECRET_5": "id=literal-cookie; n=",
	}
	maps.Copy(env, testEnvironment)
	if again := readWith(resolved, study.Options{LookupEnv: env.lookup}); !again.same(first) {
		t.Errorf("with the secrets, got %+v\n%s", again.shop, again.faults)
	}
	more := readWith(resolved, study.Options{LookupEnv: env.lookup, Sets: []string{"workload.headers.X-Api-Key=another"}})
	if want := `X-Api-Key: "${TILEMARK_SECRET_6}"`; !strings.Contains(string(more.Resolved()), want) {
		t.Errorf("%s is not in\n%s", want, more.Resolved())
	}
}

func TestRedact(t *testing.T) {
	r := read(secretive)
	for text, want := range map[string]string{
		`sent s3cr3t /&"é.`:                  "sent ${TOKEN}.",
		`?t=s3cr3t+%2F%26%22%C3%A9`:          "?t=${TOKEN}",
		`/s3cr3t%20%2F&%22%C3%A9`:            "/${TOKEN}",
		`"s3cr3t /\u0026\"é" "s3cr3t /&\"é"`: `"${TOKEN}" "${TOKEN}"`,
		"p@ss-word or p%40ss-word":           "${TILEMARK_SECRET_1} or ${TILEMARK_SECRET_1}",
		"bad token literal-token":            "bad token ${TILEMARK_SECRET_4}",
		"no session literal-cookie":          "no session ${TILEMARK_SECRET_5}",
		"dial redis://:pw@cache: pwd":        "dial redis://:${TILEMARK_SECRET_3}@cache: pwd",
		"password from-env is wrong":         "password ${DSN} is wrong",
		"step 1 at 4000 users, by proxy":     "step 1 at 4000 users, by proxy",
	} {
		if got := r.Redact(text); got != want || r.Redact(got) != got {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestAPasswordInAQueryIsASecret(t *testing.T) {
	resolved := string(read(inWorkload("url: postgres://me@db/x?sslpassword=one-word&password=other-word&sslmode=require") + "load: {users: 1}").Resolved())
	if !strings.Contains(resolved, "?sslpassword=${TILEMARK_SECRET_1}&password=${TILEMARK_SECRET_2}&sslmode=require") {
		t.Error(resolved)
	}
}

func TestAHeaderThatIsOnlyFilledInLaterHoldsNoSecret(t *testing.T) {
	resolved := string(read(inWorkload(`headers: {Authorization: "Bearer {{token}}", Cookie: "key=hush-hush; id={{id}}"}`) + "load: {users: 1}").Resolved())
	if !strings.Contains(resolved, "Bearer {{token}}") || strings.Contains(resolved, "hush") {
		t.Error(resolved)
	}
}
