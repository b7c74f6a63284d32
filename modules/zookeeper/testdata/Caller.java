import java.util.Map;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryOneTime;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.ServiceType;
import org.apache.curator.x.discovery.details.JsonInstanceSerializer;
import org.springframework.cloud.zookeeper.discovery.ZookeeperInstance;

// Prints the instances of "orders" as Spring Cloud reads them, and registers
// "billing" on the given port as Spring Cloud writes it.
public class Caller {
    public static void main(String[] args) throws Exception {
        try (var curator = CuratorFrameworkFactory.newClient(args[0], new RetryOneTime(100))) {
            curator.start();
            var discovery = ServiceDiscoveryBuilder.builder(ZookeeperInstance.class).client(curator).basePath(args[1])
                .serializer(new JsonInstanceSerializer<>(ZookeeperInstance.class)).build();
            for (var in : discovery.queryForInstances("orders")) {
                System.out.println("found " + in.buildUriSpec() + " " + in.getPayload().getMetadata());
                System.out.println(in.buildUriSpec() + " has the sslPort " + in.getSslPort());
            }
            discovery.registerService(ServiceInstance.<ZookeeperInstance>builder()
                .name("billing").address("127.0.0.1").port(Integer.parseInt(args[2])).serviceType(ServiceType.STATIC)
                .payload(new ZookeeperInstance("1", "billing", Map.of("instance_status", "UP"))).build());
        }
    }
}
