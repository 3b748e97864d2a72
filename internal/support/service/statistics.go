package service

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"strings"

	_ "github.com/go-sql-driver/mysql" // for tabulate
	_ "github.com/jackc/pgx/v5/stdlib" // for tabulate
)

// tabulate returns the results of queries, with tabs between the columns.
func tabulate(ctx context.Context, driver, source string, queries ...string) (text []byte, err error) {
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	for _, query := range queries {
		if text, err = appendRows(ctx, fmt.Appendln(text, "#", query), db, query); err != nil {
			break
		}
	}
	return text, err
}

func appendRows(ctx context.Context, text []byte, db *sql.DB, query string) ([]byte, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return text, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	text = fmt.Appendln(text, strings.Join(columns, "\t"))
	cells, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		into[i] = &cells[i]
	}
	for err == nil && rows.Next() {
		err = rows.Scan(into...)
		for i, cell := range cells {
			columns[i] = cell.String
		}
		text = fmt.Appendln(text, strings.Join(columns, "\t"))
	}
	return text, cmp.Or(err, rows.Err())
}

// statusPage returns a reader of a page that a service offers on loopback.
func statusPage(port, path string) func(context.Context) ([]byte, error) {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return func(ctx context.Context) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:"+port+path, nil)
		if err != nil {
			return nil, err
		}
		reply, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer reply.Body.Close()
		return io.ReadAll(reply.Body)
	}
}
