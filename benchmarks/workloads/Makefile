OBJECTS = a.o b.o c.o d.o

all: $(OBJECTS)

$(OBJECTS): %.o: unit.cc
	g++ -c -DUNIT_$* -o /tmp/$@ $<
