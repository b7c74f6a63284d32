import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A consumer at Kafka's defaults. It prints what it handles as the Go service does, with no times. */
class Member {
    public static void main(String[] args) {
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "group.id", args[1], "auto.offset.reset", "earliest");
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(args[1]));
        while (true) {
            for (var message : consumer.poll(Duration.ofSeconds(1))) {
                System.out.printf("handled %s %s %d 0 0%n", message.value(), message.key(), message.partition());
            }
        }
    }
}
