package textfile_test

import (
	"errors"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"tilemark/internal/support/textfile"
)

// table returns what a driver would find in the rows.
func table(text string, wanted []string) (values [][]string, _ error) {
	rows, err := textfile.Table(text, wanted)
	index := rows.Index()
	for i := range index.Len() {
		values = append(values, nil)
		for column := range wanted {
			values[i] = append(values[i], index.Row(i).Cell(column))
		}
	}
	return values, err
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	want := [][]string{{"1", "Åsa, jr"}, {"2", `5" disk`}}
	for name, saved := range map[string]string{
		"plain":               "id,user name\n1,\"Åsa, jr\"\n2,\"5\"\" disk\"\n",
		"semicolons":          "id;user name\n1;Åsa, jr\n2;5\" disk",
		"tabs":                "id\tuser name\n1\tÅsa, jr\n2\t5\" disk\n",
		"mark and CRLF":       "\ufeffid;user name\r\n1;Åsa, jr\r\n2;5\" disk\r\n",
		"blank rows":          "\n;;\nid;user name;\n;;\n1;Åsa, jr;\n\n2;5\" disk;\n;;\n",
		"a title":             "Customers, by id\nExported; 2 rows\n\nid;user name\n1;Åsa, jr\n2;5\" disk\n",
		"a separator line":    "sep=;\nid;user name\n1;Åsa, jr\n2;5\" disk\n",
		"other order, spaces": "USER_NAME ; note ; Id\n Åsa, jr ; x ; 1\n5\" disk;;2\n",
		"two exports joined":  "id|user name\n1|Åsa, jr\n\ufeffid|user name\n2|5\" disk\n",
	} {
		text, err := textfile.Decode([]byte(saved))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := table(text, []string{"id", "user name"}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestALoneColumnKeepsItsValuesWhole(t *testing.T) {
	got, err := table("term\nsalt, pepper\n\" two\nlines \"\n007\n", []string{"term"})
	if want := [][]string{{"salt, pepper"}, {" two\nlines "}, {"007"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%q, %v", got, err)
	}
}

func TestATitleThatIsAColumnsNameIsNoHeader(t *testing.T) {
	if got, err := table("Email\n\nemail\na@b\n", []string{"email"}); err != nil || !reflect.DeepEqual(got, [][]string{{"a@b"}}) {
		t.Errorf("in a lone column: %q, %v", got, err)
	}
	for _, title := range []string{"Email;;\n", "Email\n"} {
		if got, err := table(title+"id;email;name\n1;a@b;Ann\n", []string{"email"}); err != nil || !reflect.DeepEqual(got, [][]string{{"a@b"}}) {
			t.Errorf("under %q: %q, %v", title, got, err)
		}
	}
}

func TestDoubtfulTablesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"id,name\n1,Smith, John\n":      "line 2 has 3 values",
		"id,name\n1,a\nTotal\n":         "line 3 has only 1 of the 2",
		"id,name\n1,\"open\n2,b\n":      "line 2 has a quoted value",
		"n,id,name\n1,2,a\nTotal,,\n":   `line 3 has no value for "id"`,
		"id,name,n\n1,a,2\nTotal,,2\n":  "line 3 looks like a spreadsheet's row of totals",
		"id,name,Name\n1,a,b\n":         `names the column "name" twice`,
		"title\nid,name\n\n":            "no rows below the header on line 2",
		"Report\nid;nane;town\n1;a;b\n": `no column is named "name"`,
		"":                              `no column is named "id"`,
	} {
		if _, err := table(text, []string{"id", "name"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
	_, err := table("Report\nid;nane;town\n1;a;b\n", []string{"name"})
	if missing, ok := errors.AsType[*textfile.MissingColumns](err); !ok || !reflect.DeepEqual(missing.Found, []string{"id", "nane", "town"}) {
		t.Errorf("%#v", err)
	}
}

func TestALongRowIsRefused(t *testing.T) {
	for _, row := range []string{strings.Repeat(",", 1<<20), `1,"` + strings.Repeat("2,b\n", 1<<18)} {
		_, err := table("id,name\n1,a\n"+row+"\n", []string{"id"})
		if err == nil || !strings.Contains(err.Error(), "the row on line 3 is longer than the limit of 1 MiB") {
			t.Errorf("%.10q gave %v", row, err)
		}
	}
}

func TestATableCostsASmallMultipleOfItsText(t *testing.T) {
	const count = 100_000
	text := "email,pw\n" + strings.Repeat("a,b\n", count)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rows, err := textfile.Table(text, []string{"email", "pw"})
	index := rows.Index()
	runtime.ReadMemStats(&after)
	if err != nil || index.Len() != count || index.Row(count-1).Cell(1) != "b" {
		t.Fatalf("%d rows, %v", index.Len(), err)
	}
	if taken := after.TotalAlloc - before.TotalAlloc; taken > uint64(10*len(text)) {
		t.Errorf("%d bytes of text took %d", len(text), taken)
	}
}

func FuzzTable(f *testing.F) {
	f.Add("title\nid;name\n1;\"a\nb\"\n")
	f.Add("id,name\n \"1\",\n")
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := table(text, []string{"id", "name"})
		if err == nil && (len(rows) == 0 || len(rows[0]) != 2) {
			t.Errorf("%q", rows)
		}
	})
}
