all: a.o b.o c.o d.o

%.o: unit.cc
	g++ -c -DUNIT_$* -o /tmp/$@ $<
