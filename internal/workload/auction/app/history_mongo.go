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
	"tilemark/internal/workload/kit/audit"
	"tilemark/internal/workload/kit/sqldb"
)

// mongoHistory keeps the histories in MongoDB.
type mongoHistory struct {
	client                              *mongo.Client
	pastBids, pastAttendances, pictures *mongo.Collection
}

// historyDocument is an entry of a history.
// An account's later entries have higher serials, and a step's serials start at firstStepID.
type historyDocument[T entry] struct {
	Serial int64 `bson:"serial"`
	Entry  T     `bson:",inline"`
}

func openMongoHistory(ctx context.Context, url string) (*mongoHistory, error) {
	client, err := mongo.Connect(options.Client().ApplyURI(url).SetMaxPoolSize(sqldb.Connections))
	if err != nil {
		return nil, err
	}
	db := client.Database("auction")
	d := &mongoHistory{client, db.Collection("bids"), db.Collection("attendances"), db.Collection("images")}
	for _, histories := range []*mongo.Collection{d.pastBids, d.pastAttendances} {
		indexes := []mongo.IndexModel{
			{Keys: bson.D{{Key: "account", Value: 1}, {Key: "serial", Value: -1}}},
			{Keys: bson.D{{Key: "serial", Value: 1}}},
		}
		if _, err := histories.Indexes().CreateMany(ctx, indexes); err != nil {
			return nil, errors.Join(err, client.Disconnect(ctx))
		}
	}
	return d, nil
}

type documentLoader struct {
	*mongoHistory
	newBids        []historyDocument[wire.PastBid]
	newAttendances []historyDocument[wire.Attendance]
}

func (d *mongoHistory) load(*sqldb.Tx) historyLoader { return &documentLoader{mongoHistory: d} }

func (l *documentLoader) addBid(b wire.PastBid) {
	l.newBids = append(l.newBids, historyDocument[wire.PastBid]{int64(b.ID), b})
}

func (l *documentLoader) addAttendance(id int64, a wire.Attendance) {
	l.newAttendances = append(l.newAttendances, historyDocument[wire.Attendance]{id, a})
}

func (l *documentLoader) flush(ctx context.Context) error {
	return errors.Join(insert(ctx, l.pastBids, l.newBids), insert(ctx, l.pastAttendances, l.newAttendances))
}

func insert[T any](ctx context.Context, into *mongo.Collection, all []T) (err error) {
	if len(all) > 0 {
		_, err = into.InsertMany(ctx, all)
	}
	return err
}

func atLeast(field string, value int64) bson.M { return bson.M{field: bson.M{"$gte": value}} }

func (d *mongoHistory) forget(ctx context.Context, from block) error {
	_, bids := d.pastBids.DeleteMany(ctx, atLeast("serial", from.bid(0)))
	_, attendances := d.pastAttendances.DeleteMany(ctx, atLeast("serial", from.attendance(0)))
	return errors.Join(bids, attendances)
}

// noteBids continues even if its caller has left, since the bids have been accepted.
func (d *mongoHistory) noteBids(ctx context.Context, db *sqldb.DB, first, last int64) error {
	ctx = context.WithoutCancel(ctx)
	l := documentLoader{mongoHistory: d}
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

func (d *mongoHistory) checkBid(ctx context.Context, write record.Write, report *audit.Report) error {
	n, err := d.pastBids.CountDocuments(ctx, bson.M{"serial": write.Key, "account": write.Owner, "amount": write.Value})
	if err == nil && n != 1 {
		report.Add("Acknowledged bids that are not in their bidder's history once",
			fmt.Sprintf("bid %d by account %d", write.Key, write.Owner))
	}
	return err
}

func (d *mongoHistory) attend(r request, auction wire.AuctionID) (wire.Attendance, error) {
	now := time.Now()
	a := wire.Attendance{Account: r.account, Auction: auction, Joined: now.Unix()}
	err := r.read(func(c *sqldb.Conn) error { return c.Row(auctionTitle, auction).Scan(&a.Title) })
	if err == nil {
		stay := historyDocument[wire.Attendance]{max(firstStepID, now.UnixMicro()), a}
		_, err = d.pastAttendances.InsertOne(context.WithoutCancel(r.Context()), stay)
	}
	return a, err
}

func (d *mongoHistory) leave(r request) error {
	open := atLeast("serial", firstStepID)
	open["account"] = r.account
	open["left"] = 0
	leftNow := bson.M{"$set": bson.M{"left": time.Now().Unix()}}
	_, err := d.pastAttendances.UpdateMany(context.WithoutCancel(r.Context()), open, leftNow)
	return err
}

func (d *mongoHistory) bids(r request) (wire.Page[wire.PastBid], error) {
	return readHistory[wire.PastBid](r, d.pastBids)
}

func (d *mongoHistory) attendances(r request) (wire.Page[wire.Attendance], error) {
	return readHistory[wire.Attendance](r, d.pastAttendances)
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
		{"$facet": bson.M{
			"total":   []bson.M{{"$count": "n"}},
			"entries": []bson.M{{"$skip": offset}, {"$limit": wire.PageSize}},
		}},
	})
	var found []struct {
		Total   []struct{ N int }
		Entries []T
	}
	if err == nil {
		err = cursor.All(r.Context(), &found)
	}
	if err == nil && len(found[0].Total) > 0 {
		page.Total = found[0].Total[0].N
		page.Entries = append(page.Entries, found[0].Entries...)
	}
	return page, err
}
