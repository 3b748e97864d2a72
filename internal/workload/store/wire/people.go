package wire

import "tilemark/internal/workload/kit/datagen"

// DrawCustomer makes up a customer. The stored ones and those who register are alike.
func DrawCustomer(s datagen.Stream, credentials Credentials) NewCustomer {
	return NewCustomer{
		Credentials: credentials, Name: s.Person(), Address: s.Address(),
		Phone: 1e9 + s.Int64N(9e9), Card: 1e15 + s.Int64N(8e15),
	}
}

// DrawReview makes up the stars and the text of a review.
func DrawReview(s datagen.Stream) NewReview {
	return NewReview{Stars: s.Between(1, MostStars), Text: s.Text(s.Between(100, 400))}
}
