import java.util.*;

/** Parses orders, and keeps an index of some of them. */
public class Index {
  record Order(int id, String customer, int total) {}

  public static void main(String[] arguments) {
    Map<Integer, Order> index = new HashMap<>();
    for (int turn = 0; turn < 1500; turn++) {
      List<Order> orders = new ArrayList<>();
      for (int id = 5000 * turn; id < 5000 * (turn + 1); id++) {
        String[] fields = String.format("%d,customer-%d,%d", id, id % 5000, id % 97).split(",");
        orders.add(new Order(Integer.parseInt(fields[0]), fields[1], Integer.parseInt(fields[2])));
      }
      orders.sort(Comparator.comparingInt(Order::total));
      for (Order each : orders.subList(0, 400)) index.put(each.id(), each);
    }
  }
}
