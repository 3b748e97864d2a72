package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/audit"
	"tilemark/internal/workload/sqldb"
)

// documents is the archive in MongoDB.
type documents struct {
	client                    *mongo.Client
	pastBids, stays, pictures *mongo.Collection
}

// filed is an entry of a history. An account's later ones have higher serials, and those of a step are from firstStepID.
type filed[T entry] struct {
	Serial int64 `bson:"serial"`
	Entry  T     `bson:",inline"`
}

func openDocuments(ctx context.Context, url string) (*documents, error) {
	client, err := mongo.Connect(options.Client().ApplyURI(url).SetMaxPoolSize(sqldb.Connections))
	if err != nil {
		return nil, err
	}
	db := client.Database("auction")
	d := &documents{client, db.Collection("bids"), db.Collection("attendances"), db.Collection("images")}
	for _, histories := range []*mongo.Collection{d.pastBids, d.stays} {
		indexes := []mongo.IndexModel{{Keys: bson.D{{Key: "account", Value: 1}, {Key: "serial", Value: -1}}}, {Keys: bson.D{{Key: "serial", Value: 1}}}}
		if _, err := histories.Indexes().CreateMany(ctx, indexes); err != nil {
			return nil, errors.Join(err, client.Disconnect(ctx))
		}
	}
	return d, nil
}

type documentLoader struct {
	*documents
	newBids  []filed[wire.PastBid]
	newStays []filed[wire.Attendance]
}

func (d *documents) load(*sqldb.Tx) pastLoader { return &documentLoader{documents: d} }

func (l *documentLoader) addBid(b wire.PastBid) {
	l.newBids = append(l.newBids, filed[wire.PastBid]{int64(b.ID), b})
}

func (l *documentLoader) addAttendance(id int64, a wire.Attendance) {
	l.newStays = append(l.newStays, filed[wire.Attendance]{id, a})
}

func (l *documentLoader) flush(ctx context.Context) error {
	return errors.Join(insert(ctx, l.pastBids, l.newBids), insert(ctx, l.stays, l.newStays))
}

func insert[T any](ctx context.Context, into *mongo.Collection, all []T) (err error) {
	if len(all) > 0 {
		_, err = into.InsertMany(ctx, all)
	}
	return err
}

func atLeast(field string, value int64) bson.M { return bson.M{field: bson.M{"$gte": value}} }

func (d *documents) forget(ctx context.Context, from block) error {
	_, bids := d.pastBids.DeleteMany(ctx, atLeast("serial", from.bid(0)))
	_, stays := d.stays.DeleteMany(ctx, atLeast("serial", from.attendance(0)))
	return errors.Join(bids, stays)
}

// noteBids goes on if its caller leaves, since the bids stand.
func (d *documents) noteBids(ctx context.Context, db *sqldb.DB, first, last int64) error {
	ctx, l := context.WithoutCancel(ctx), documentLoader{documents: d}
	err := db.Read(ctx, func(c *sqldb.Conn) error {
		return c.Each(func(row sqldb.Row) error {
			b, err := bidList.scan(row)
			l.addBid(b)
			return err
		}, selectPastBids+` WHERE b.id >= ? AND b.id <= ?`, first, last)
	})
	if err != nil {
		return err
	}
	return l.flush(ctx)
}

func (d *documents) checkBid(ctx context.Context, write record.Write, report *audit.Report) error {
	n, err := d.pastBids.CountDocuments(ctx, bson.M{"serial": write.Key, "account": write.Owner, "amount": write.Value})
	if err == nil && n != 1 {
		report.Add("Acknowledged bids that are not in their bidder's history once", fmt.Sprintf("bid %d by account %d", write.Key, write.Owner))
	}
	return err
}

func (d *documents) attend(r request, auction wire.AuctionID) (wire.Attendance, error) {
	now := time.Now()
	a := wire.Attendance{Account: r.account, Auction: auction, Joined: now.Unix()}
	err := r.read(func(c *sqldb.Conn) error { return c.Row(auctionTitle, auction).Scan(&a.Title) })
	if err == nil {
		_, err = d.stays.InsertOne(context.WithoutCancel(r.Context()), filed[wire.Attendance]{max(firstStepID, now.UnixMicro()), a})
	}
	return a, err
}

func (d *documents) leave(r request) error {
	open := atLeast("serial", firstStepID)
	open["account"], open["left"] = r.account, 0
	_, err := d.stays.UpdateMany(context.WithoutCancel(r.Context()), open, bson.M{"$set": bson.M{"left": time.Now().Unix()}})
	return err
}

func (d *documents) bids(r request) (wire.Page[wire.PastBid], error) {
	return readHistory[wire.PastBid](r, d.pastBids)
}

func (d *documents) attendances(r request) (wire.Page[wire.Attendance], error) {
	return readHistory[wire.Attendance](r, d.stays)
}

// readHistory counts and lists in one pass, so that the two agree.
func readHistory[T entry](r request, histories *mongo.Collection) (wire.Page[T], error) {
	page, offset, err := askedPage[T](r)
	if err != nil {
		return page, err
	}
	cursor, err := histories.Aggregate(r.Context(), []bson.M{
		{"$match": bson.M{"account": r.account}},
		{"$sort": bson.M{"serial": -1}},
		{"$facet": bson.M{"total": []bson.M{{"$count": "n"}}, "entries": []bson.M{{"$skip": offset}, {"$limit": wire.PageSize}}}},
	})
	var found []struct {
		Total   []struct{ N int }
		Entries []T
	}
	if err == nil {
		err = cursor.All(r.Context(), &found)
	}
	if err == nil && len(found[0].Total) > 0 {
		page.Total, page.Entries = found[0].Total[0].N, append(page.Entries, found[0].Entries...)
	}
	return page, err
}
