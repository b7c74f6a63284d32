package peer;

import com.example.shop.DubboStockTriple;
import com.example.shop.Stock;
import com.google.protobuf.StringValue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/** A Dubbo provider or consumer of stock.proto, at Dubbo's defaults but for what the properties peer.* say. */
public class Peer {
  public static void main(String[] args) throws Exception {
    ApplicationConfig application = new ApplicationConfig(System.getProperty("peer.application"));
    application.setQosEnable(false); // its port is on every interface
    DubboBootstrap dubbo = DubboBootstrap.getInstance().application(application).registry(new RegistryConfig(System.getProperty("peer.registry")));
    if (args[0].equals("provider")) {
      provide(dubbo);
    } else {
      consume(dubbo);
    }
  }

  /** Prints each call that it runs, and answers with its name. SIGTERM is Dubbo's own stop. */
  static void provide(DubboBootstrap dubbo) {
    String name = System.getProperty("peer.name");
    ServiceConfig<Stock> service = new ServiceConfig<>();
    service.setInterface(Stock.class);
    service.setVersion(System.getProperty("peer.version"));
    service.setGroup(System.getProperty("peer.group"));
    service.setWeight(Integer.getInteger("peer.weight"));
    service.setWarmup(Integer.getInteger("peer.warmup"));
    service.setRef(new DubboStockTriple.StockImplBase() {
      @Override
      public StringValue count(StringValue id) {
        return take(id);
      }

      @Override
      public StringValue take(StringValue id) {
        System.out.println("ran " + id.getValue());
        return StringValue.of(name);
      }
    });
    if (Integer.getInteger("peer.binaryPort") != null) {
      dubbo.protocol(new ProtocolConfig("dubbo", Integer.getInteger("peer.binaryPort")));
    }
    dubbo.protocol(new ProtocolConfig("tri", Integer.getInteger("peer.port"))).service(service).start();
    System.out.println("providing");
    dubbo.await();
  }

  /** Calls without retries, and prints each outcome, until its standard input ends. */
  static void consume(DubboBootstrap dubbo) throws Exception {
    ReferenceConfig<Stock> reference = new ReferenceConfig<>();
    reference.setInterface(Stock.class);
    reference.setVersion(System.getProperty("peer.version"));
    reference.setGroup(System.getProperty("peer.group"));
    reference.setRetries(0);
    dubbo.reference(reference).start();
    Stock stock = reference.get();
    stock.takeAsync(StringValue.of("first")).handle((answer, error) -> answer).get(); // a JVM's first call can outlast Dubbo's limit of 1 s
    Thread reader = new Thread(() -> {
      try {
        System.in.read();
      } catch (java.io.IOException ended) {
        // the same as its end
      }
    });
    reader.start();
    System.out.println("calling");
    ExecutorService calls = Executors.newCachedThreadPool();
    for (int n = 0; reader.isAlive() && n < 1_000_000; n++) {
      StringValue id = StringValue.of("call-" + n);
      calls.execute(() -> {
        try {
          System.out.println("answer " + stock.take(id).getValue());
        } catch (RuntimeException e) {
          System.out.println("failure " + e.toString().replace('\n', ' '));
        }
      });
      reader.join(Long.getLong("peer.intervalMs"));
    }
    calls.shutdown();
    calls.awaitTermination(1, TimeUnit.MINUTES);
    Runtime.getRuntime().halt(0);
  }
}
